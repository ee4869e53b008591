#include "kernels/dropout.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/dropout.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
void drop_rows(const Dropout<T> dropout, int64_t begin, int64_t end) {
  const hn::Rebind<uint32_t, Tag<T>> words;
  const hn::Rebind<float, Tag<T>> floats;
  for (int64_t row = begin; row < end; ++row) {
    const auto seed = Set(words, dropout.row_seed(row));
    for_vectors<T>(0, dropout.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      const auto bits = dropout_bits(seed, Iota(words, 0) + Set(words, static_cast<uint32_t>(column)));
      const auto kept =
          IfThenZeroElse(RebindMask(floats, Lt(bits, Set(words, dropout.threshold))), Set(floats, 1));
      Vector<T> factor = splat(dropout.scale);
      if constexpr (std::is_same_v<T, float>) {
        factor *= kept;
      } else {
        factor *= PromoteTo(Tag<T>(), kept);
      }
      const int64_t at = row * dropout.width + column;
      put(piece, piece.load(dropout.x + at) * factor, dropout.out, at);
    });
  }
}

template <class T>
void dropout(const Dropout<T>& kernel) {
  for_shares(kernel.rows, 4 * kernel.width,
             [&](int64_t begin, int64_t end) { drop_rows(kernel, begin, end); });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Dropout, dropout)
