#include "kernels/adam.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/adam.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
void adam_step(const AdamStep<T>& kernel) {
  const AdamRates<T> shared_rates = kernel.rates();
  for_shares(kernel.size, 7, [&](int64_t begin, int64_t end) {
    for_vectors<T>(begin, end, [step = kernel, rates = shared_rates](int64_t i, auto piece) TAILGRAD_INLINE {
      Vector<T> value = piece.load(step.values + i);
      Vector<T> mean = piece.load(step.means + i);
      Vector<T> square = piece.load(step.squares + i);
      adam_update(rates, piece.load(step.gradients + i), value, mean, square);
      piece.store(value, step.values + i);
      piece.store(mean, step.means + i);
      piece.store(square, step.squares + i);
    });
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(AdamStep, adam_step)
