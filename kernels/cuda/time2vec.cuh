#pragma once

#include "kernels/cuda/columns.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/time2vec.h"

namespace tailgrad::cuda {

template <class T>
__global__ void encode_times_kernel(EncodeTimes<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  row.for_columns([&](int64_t column, int64_t at) {
    in.out[at] = time2vec(in.times[row.row], in.frequencies[column], in.phases[column], column == 0);
  });
}

// The angle is recomputed, which costs less than reading it back.
template <class T>
__device__ T angle_slope(const EncodeTimesBackward<T>& kernel, int64_t row, int64_t column) {
  const EncodeTimes<T>& in = kernel.forward;
  return time2vec_back(kernel.dy[row * in.width + column], in.times[row], in.frequencies[column],
                       in.phases[column], column == 0);
}

template <class T>
struct FrequencyAndPhaseSlopes : TwoSums<T> {
  EncodeTimesBackward<T> kernel;

  __device__ typename TwoSums<T>::Value term(int64_t, int64_t row, int64_t column) const {
    const T slope = angle_slope(kernel, row, column);
    return {slope * kernel.forward.times[row], slope};
  }
};

template <class T>
__global__ void time_slopes_kernel(EncodeTimesBackward<T> kernel, int lanes) {
  const EncodeTimes<T>& in = kernel.forward;
  const RowLanes row(in.rows, in.width, lanes);
  const T slope = row.sum<T>(
      [&](int64_t column, int64_t) { return angle_slope(kernel, row.row, column) * in.frequencies[column]; });
  if (row.leads()) put(kernel.dtimes, row.row, slope);
}

}  // namespace tailgrad::cuda
