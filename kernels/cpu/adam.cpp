#include "kernels/adam.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/adam.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T, class Piece>
HWY_INLINE void adam_piece(const AdamStep<T>& step, const AdamRates<T>& rates, int64_t gradient, int64_t at,
                           Piece piece) {
  Vector<T> value = piece.load(step.values + at);
  Vector<T> mean = piece.load(step.means + at);
  Vector<T> square = piece.load(step.squares + at);
  adam_update(rates, piece.load(step.gradients + gradient), value, mean, square);
  piece.store(value, step.values + at);
  piece.store(mean, step.means + at);
  piece.store(square, step.squares + at);
}

template <class T>
void adam_rows(const AdamStep<T> step, const AdamRates<T> rates, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) {
    for_vectors<T>(0, step.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      adam_piece(step, rates, row * step.width + column, step.rows[row] * step.width + column, piece);
    });
  }
}

template <class T>
void adam_step(const AdamStep<T>& kernel) {
  const AdamRates<T> shared_rates = kernel.rates();
  if (kernel.rows != nullptr) {
    for_shares(kernel.size / kernel.width, 7 * kernel.width,
               [&](int64_t begin, int64_t end) { adam_rows(kernel, shared_rates, begin, end); });
    return;
  }
  for_shares(kernel.size, 7, [&](int64_t begin, int64_t end) {
    for_vectors<T>(begin, end, [step = kernel, rates = shared_rates](int64_t i, auto piece) TAILGRAD_INLINE {
      adam_piece(step, rates, i, i, piece);
    });
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(AdamStep, adam_step)
