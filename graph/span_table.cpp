#include "graph/span_table.h"

#include <sys/mman.h>

#include <memory>

namespace tailgrad {

// Page faults are a tenth of a large read, so blocks after the first ask for huge pages.
void SpanTable::add_block() {
  constexpr size_t kHugePage = 2 << 20;
  const size_t capacity = blocks_.empty() ? 1 << 15 : 1 << 19;
  blocks_.emplace_back().reserve(capacity);
  void* start = blocks_.back().data();
  size_t bytes = capacity * sizeof(Span);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    ::madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace tailgrad
