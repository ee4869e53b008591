#pragma once

#include "kernels/cuda/slice.cuh"
#include "kernels/gemm.h"

namespace tailgrad::cuda {

inline constexpr int kEpilogueSlice = 4;

template <class T, int kVector>
__global__ void bias_and_relu_kernel(Gemm<T> in, int32_t lanes) {
  const int64_t row = thread_number() / lanes;
  if (row >= in.m) return;
  const Slice<kEpilogueSlice, kVector> slice{static_cast<int32_t>(in.n),
                                             static_cast<int32_t>(thread_number() - row * lanes), lanes};
  auto values = slice.load(in.out.data + row * in.n);
  if (in.bias != nullptr) add_scaled(values, T{1}, slice.load(in.bias));
#pragma unroll
  for (int i = 0; i < kEpilogueSlice; ++i) values[i] = in.relu ? relu(values[i]) : values[i];
  slice.store(in.out.data + row * in.n, values);
}

}  // namespace tailgrad::cuda
