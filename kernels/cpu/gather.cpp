#include "kernels/gather.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/gather.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
void gather_rows(const Gather<T> gather, int64_t begin, int64_t end) {
  if (is_short_row<T>(gather.width)) {
    return with_ends<T>(gather.width, [&](auto piece) TAILGRAD_INLINE {
      for (int64_t row = begin; row < end; ++row)
        piece.store(piece.load(gather.table + gather.ids[row] * gather.width),
                    gather.out + row * gather.width);
    });
  }
  for (int64_t row = begin; row < end; ++row) {
    const T* from = gather.table + gather.ids[row] * gather.width;
    T* to = gather.out + row * gather.width;
    for_strips<T>(gather.width,
                  [&](int64_t i, auto piece) TAILGRAD_INLINE { piece.store(piece.load(from + i), to + i); });
  }
}

template <class T>
void gather(const Gather<T>& kernel) {
  for_shares(kernel.rows, 2 * kernel.width,
             [&](int64_t begin, int64_t end) { gather_rows(kernel, begin, end); });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Gather, gather)
