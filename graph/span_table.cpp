#include "graph/span_table.h"

#include <sys/mman.h>

#include <memory>

#include "graph/names.h"

namespace tailgrad {

uint64_t SpanTable::add_operation(std::string_view service, std::string_view name, const Origin& origin,
                                  uint64_t seed) {
  std::string folded = fold_ids(name);
  const uint64_t key = hash_text(folded, hash_text(service, seed));
  if (known_.add(key).is_new) operations_.push_back({key, std::string(service), std::move(folded), origin});
  return key_of_spelling_.emplace_back(key);
}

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
