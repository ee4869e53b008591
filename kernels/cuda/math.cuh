#pragma once

#include <cmath>
#include <limits>

#include "kernels/adam.h"
#include "kernels/cuda/platform.cuh"
#include "kernels/map.h"

// The pointwise formulas on one value a thread, under the names that Highway gives to vectors.
namespace tailgrad::cuda {

#define TAILGRAD_FORMULA __device__ inline

// clang-format off
template <class V> TAILGRAD_FORMULA V Add(V a, V b) { return a + b; }
template <class V> TAILGRAD_FORMULA V Sub(V a, V b) { return a - b; }
template <class V> TAILGRAD_FORMULA V Mul(V a, V b) { return a * b; }
template <class V> TAILGRAD_FORMULA V Div(V a, V b) { return a / b; }
template <class V> TAILGRAD_FORMULA V MulAdd(V a, V b, V c) { return std::fma(a, b, c); }
template <class V> TAILGRAD_FORMULA V Neg(V a) { return -a; }
template <class V> TAILGRAD_FORMULA V Abs(V a) { return std::abs(a); }
template <class V> TAILGRAD_FORMULA V Sqrt(V a) { return std::sqrt(a); }
template <class V> TAILGRAD_FORMULA V Exp(V a) { return std::exp(a); }
template <class V> TAILGRAD_FORMULA V Log(V a) { return std::log(a); }
template <class V> TAILGRAD_FORMULA V Log1p(V a) { return std::log1p(a); }
template <class V> TAILGRAD_FORMULA V Tanh(V a) { return std::tanh(a); }
template <class V> TAILGRAD_FORMULA V Sin(V a) { return std::sin(a); }
template <class V> TAILGRAD_FORMULA V Cos(V a) { return std::cos(a); }
template <class V> TAILGRAD_FORMULA V Xor(V a, V b) { return a ^ b; }
template <class V> TAILGRAD_FORMULA bool Gt(V a, V b) { return a > b; }
template <class V> TAILGRAD_FORMULA bool Lt(V a, V b) { return a < b; }
template <class V> TAILGRAD_FORMULA bool Eq(V a, V b) { return a == b; }
template <class V> TAILGRAD_FORMULA V IfThenElse(bool condition, V yes, V no) { return condition ? yes : no; }
template <int kBits, class V> TAILGRAD_FORMULA V ShiftRight(V a) { return a >> kBits; }
template <class V, class T> TAILGRAD_FORMULA V Constant(V /*like*/, T value) { return static_cast<V>(value); }
// clang-format on

#include "kernels/formulas-inl.h"

// A softmax's denominator over the logits seen so far, relative to the largest of them. It starts from the
// lowest finite number, so that a logit of minus infinity gets a weight of 0. A NaN ends up in the sum.
template <class T>
struct OnlineSoftmax {
  T largest = std::numeric_limits<T>::lowest();
  T sum = 0;

  // What weighted sums of the two sides must be multiplied by.
  struct Factors {
    T own, other;
  };

  __device__ Factors merge(OnlineSoftmax other) {
    const bool rises = other.largest > largest;
    const T smaller = Exp(rises ? largest - other.largest : other.largest - largest);
    const Factors factors{rises ? smaller : 1, rises ? 1 : smaller};
    if (rises) largest = other.largest;
    sum = sum * factors.own + other.sum * factors.other;
    return factors;
  }
  __device__ Factors add(T logit) { return merge({logit, 1}); }
  __device__ T probability(T logit) const { return Exp(logit - largest) / sum; }
};

}  // namespace tailgrad::cuda
