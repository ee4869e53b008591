#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"

namespace tailgrad::cuda {

// Every thread works out the step's rates, so it should have a few values to use them on.
inline constexpr int kValuesPerThread = 4;

template <class T>
__global__ void adam_kernel(AdamStep<T> in) {
  const AdamRates<T> rates = in.rates();
  for (int64_t i = thread_number(); i < in.size; i += int64_t{gridDim.x} * blockDim.x) {
    const int64_t at = in.rows == nullptr ? i : in.rows[i / in.width] * in.width + i % in.width;
    adam_update(rates, in.gradients[i], in.values[at], in.means[at], in.squares[at]);
  }
}

}  // namespace tailgrad::cuda
