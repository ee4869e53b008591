#pragma once

#include "kernels/cuda/threads.cuh"
#include "kernels/gather.h"

namespace tailgrad::cuda {

template <class T>
__global__ void gather_kernel(Gather<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  if (!row.exists) return;
  const T* const source = in.table + in.ids[row.row] * in.width;
  row.for_columns([&](int64_t column, int64_t at) { in.out[at] = __ldg(source + column); });
}

}  // namespace tailgrad::cuda
