#include "ode/weighted_sum.h"

#include "kernels/map.h"

#define HWY_TARGET_INCLUDE "ode/weighted_sum.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
void weighted_sum(const WeightedSum<T>& kernel) {
  for_strips<T>(kernel.size, [&](int64_t at, auto piece) TAILGRAD_INLINE {
    auto sum = piece.splat(0);
    for (int i = 0; i < kernel.count; ++i) {
      sum = MulAdd(piece.splat(kernel.weights[i]), piece.load(kernel.terms[i] + at), sum);
    }
    piece.store(sum, kernel.out + at);
  });
}

template <class T>
void weighted_sum_back(const WeightedSumBack<T>& kernel) {
  for_strips<T>(kernel.size, [&](int64_t at, auto piece) TAILGRAD_INLINE {
    const auto gradient = piece.load(kernel.gradient + at);
    for (int i = 0; i < kernel.count; ++i) {
      put(piece, piece.splat(kernel.weights[i]) * gradient, kernel.outs[i], at);
    }
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(WeightedSum, weighted_sum)
TAILGRAD_CPU_KERNEL(WeightedSumBack, weighted_sum_back)

#if HWY_ONCE
namespace tailgrad {

template <class T>
void WeightedSum<T>::cuda() const {
  for (int i = 0; i < count; ++i) {
    Map<T>{Formula::multiply, flat(size), {out, i > 0}, {terms[i]}, {.constant = weights[i]}}.cuda();
  }
}

template <class T>
void WeightedSumBack<T>::cuda() const {
  for (int i = 0; i < count; ++i) {
    Map<T>{Formula::multiply, flat(size), outs[i], {gradient}, {.constant = weights[i]}}.cuda();
  }
}

TAILGRAD_INSTANTIATE(WeightedSum, cuda);
TAILGRAD_INSTANTIATE(WeightedSumBack, cuda);

}  // namespace tailgrad
#endif
