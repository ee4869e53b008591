#pragma once

#include "kernels/cuda/columns.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/reduce.h"

namespace tailgrad::cuda {

template <class T, bool kMaximum>
struct ReduceTerms {
  using Value = T;
  Reduce<T> in;

  __device__ T identity() const { return kMaximum ? -std::numeric_limits<T>::infinity() : 0; }
  __device__ T combine(T a, T b) const { return kMaximum ? maximum(a, b) : a + b; }
  __device__ T term(int64_t outer, int64_t index, int64_t inner) const {
    return in.x[(outer * in.count + index) * in.inner + inner];
  }
  __device__ void finish(int64_t output, T value) const {
    put(in.out, output, in.reduction == Reduction::mean ? value / static_cast<T>(in.count) : value);
  }
};

}  // namespace tailgrad::cuda
