#pragma once

#include <array>
#include <cstdint>

#include "kernels/views.h"

namespace tailgrad {

inline constexpr int kMaxTerms = 8;

// out = the sum of weights[i] * terms[i]: a Runge-Kutta stage in one pass.
template <class T>
struct WeightedSum {
  int64_t size;
  T* out;
  int count = 0;
  std::array<const T*, kMaxTerms> terms;
  std::array<T, kMaxTerms> weights;

  void add(const T* term, double weight) {
    terms[count] = term;
    weights[count++] = static_cast<T>(weight);
  }

  void cpu() const;
  void cuda() const;
};

// Its backward pass: outs[i] gets weights[i] * gradient.
template <class T>
struct WeightedSumBack {
  int64_t size;
  const T* gradient;
  int count = 0;
  std::array<Output<T>, kMaxTerms> outs;
  std::array<T, kMaxTerms> weights;

  void add(Output<T> out, double weight) {
    if (out.data == nullptr) return;
    outs[count] = out;
    weights[count++] = static_cast<T>(weight);
  }

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
