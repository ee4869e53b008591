#pragma once

#include "kernels/cuda/columns.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/layer_norm.h"

namespace tailgrad::cuda {

template <class T>
__global__ void normalize_rows_kernel(NormalizeRows<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  const auto count = static_cast<T>(in.width);
  const T mean = row.sum<T>([&](int64_t, int64_t at) { return in.x[at]; }) / count;
  const T squares = row.sum<T>([&](int64_t, int64_t at) { return (in.x[at] - mean) * (in.x[at] - mean); });
  const T scale = 1 / Sqrt(squares / count + in.epsilon);
  row.for_columns([&](int64_t column, int64_t at) {
    in.out[at] = MulAdd((in.x[at] - mean) * scale, in.gain[column], in.bias[column]);
  });
  if (row.leads()) {
    in.statistics[2 * row.row] = mean;
    in.statistics[2 * row.row + 1] = scale;
  }
}

template <class T>
__device__ T normalized(const NormalizeRows<T>& in, int64_t row, int64_t at) {
  return (in.x[at] - in.statistics[2 * row]) * in.statistics[2 * row + 1];
}

template <class T>
__global__ void normalize_rows_backward_kernel(NormalizeRowsBackward<T> kernel, int lanes) {
  const NormalizeRows<T>& in = kernel.forward;
  const RowLanes row(in.rows, in.width, lanes);
  const auto count = static_cast<T>(in.width);
  // A plain product would be fused with the subtraction below. A slope equal to the mean would then leave its
  // rounding error, times a scale of up to 1 / sqrt(epsilon).
  const auto slope = [&](int64_t column, int64_t at) { return MulAdd(kernel.dy[at], in.gain[column], T{0}); };
  const T mean_slope = row.sum<T>(slope) / count;
  const T along_x = row.sum<T>([&](int64_t column, int64_t at) {
    return slope(column, at) * normalized(in, row.row, at);
  }) / count;
  row.for_columns([&](int64_t column, int64_t at) {
    const T centred = slope(column, at) - mean_slope - normalized(in, row.row, at) * along_x;
    put(kernel.dx, at, centred * in.statistics[2 * row.row + 1]);
  });
}

template <class T>
struct GainAndBiasSlopes : TwoSums<T> {
  NormalizeRowsBackward<T> kernel;

  __device__ typename TwoSums<T>::Value term(int64_t, int64_t row, int64_t column) const {
    const int64_t at = row * kernel.forward.width + column;
    return {kernel.dy[at] * normalized(kernel.forward, row, at), kernel.dy[at]};
  }
};

}  // namespace tailgrad::cuda
