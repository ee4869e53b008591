#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"
#include "kernels/dropout.h"

namespace tailgrad::cuda {

template <class T>
__global__ void dropout_kernel(Dropout<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  if (!row.exists) return;
  const uint32_t seed = in.row_seed(row.row);
  row.for_columns([&](int64_t column, int64_t at) {
    const bool kept = dropout_bits(seed, static_cast<uint32_t>(column)) >= in.threshold;
    put(in.out, at, in.x[at] * (kept ? in.scale : 0));
  });
}

}  // namespace tailgrad::cuda
