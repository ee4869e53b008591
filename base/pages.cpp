#include "base/pages.h"

#include <sys/mman.h>

#include <memory>

namespace tailgrad {

void prefer_huge_pages(void* start, size_t bytes) {
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    ::madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace tailgrad
