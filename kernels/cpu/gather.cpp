#include "kernels/gather.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/gather.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Calls move(row, column, piece) for each piece of each row.
template <class T, class Move>
HWY_INLINE void for_row_pieces(int64_t begin, int64_t end, int64_t width, const Move move) {
  if (is_short_row<T>(width)) {
    return with_ends<T>(width, [&](auto piece) TAILGRAD_INLINE {
      for (int64_t row = begin; row < end; ++row) move(row, 0, piece);
    });
  }
  for (int64_t row = begin; row < end; ++row)
    for_strips<T>(width, [&](int64_t column, auto piece) TAILGRAD_INLINE { move(row, column, piece); });
}

template <class T>
void gather(const Gather<T>& kernel) {
  for_shares(kernel.rows, 2 * kernel.width, [&](int64_t begin, int64_t end) {
    for_row_pieces<T>(begin, end, kernel.width,
                      [own = kernel](int64_t row, int64_t column, auto piece) TAILGRAD_INLINE {
                        piece.store(piece.load(own.table + own.ids[row] * own.width + column),
                                    own.out + row * own.width + column);
                      });
  });
}

template <class T>
void scatter(const Scatter<T>& kernel) {
  if (!kernel.out.accumulate) std::fill_n(kernel.out.data, kernel.range * kernel.width, T{0});
  for_parts(1, [&](int /*only*/) {
    for_row_pieces<T>(0, kernel.rows, kernel.width,
                      [own = kernel](int64_t row, int64_t column, auto piece) TAILGRAD_INLINE {
                        put(piece, piece.load(own.x + row * own.width + column),
                            Output<T>{own.out.data, true}, own.ids[row] * own.width + column);
                      });
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Gather, gather)
TAILGRAD_CPU_KERNEL(Scatter, scatter)
