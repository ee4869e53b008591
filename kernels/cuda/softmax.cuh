#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"
#include "kernels/softmax.h"

namespace tailgrad::cuda {

template <class T>
__device__ OnlineSoftmax<T> softmax_of(const RowLanes& row, const T* x) {
  OnlineSoftmax<T> softmax;
  const auto larger = [](T a, T b) { return std::fmax(a, b); };
  row.for_columns([&](int64_t, int64_t at) { softmax.largest = larger(softmax.largest, x[at]); });
  softmax.largest = across_lanes(softmax.largest, row.lanes, larger);
  softmax.sum = row.sum<T>([&](int64_t, int64_t at) { return Exp(x[at] - softmax.largest); });
  return softmax;
}

template <class T>
__device__ T log_probability(const OnlineSoftmax<T>& softmax, T logit) {
  return logit - softmax.largest - Log(softmax.sum);
}

template <class T>
__global__ void softmax_kernel(Softmax<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  const OnlineSoftmax<T> softmax = softmax_of(row, in.x);
  row.for_columns([&](int64_t, int64_t at) {
    in.out[at] = in.logarithm ? log_probability(softmax, in.x[at]) : softmax.probability(in.x[at]);
  });
}

template <class T>
__global__ void softmax_backward_kernel(SoftmaxBackward<T> kernel, int lanes) {
  const Softmax<T>& in = kernel.forward;
  const RowLanes row(in.rows, in.width, lanes);
  const T* const dy = kernel.dy;
  const T total =
      row.sum<T>([&](int64_t, int64_t at) { return in.logarithm ? dy[at] : dy[at] * in.out[at]; });
  row.for_columns([&](int64_t, int64_t at) {
    put(kernel.dx, at, in.logarithm ? dy[at] - Exp(in.out[at]) * total : in.out[at] * (dy[at] - total));
  });
}

template <class T>
__global__ void cross_entropy_kernel(CrossEntropy<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  const OnlineSoftmax<T> softmax = softmax_of(row, in.x);
  row.for_columns([&](int64_t column, int64_t at) {
    const bool labelled = column == in.labels[row.row];
    in.slopes[at] = softmax.probability(in.x[at]) - (labelled ? 1 : 0);
    if (labelled) in.losses[row.row] = -log_probability(softmax, in.x[at]);
  });
}

}  // namespace tailgrad::cuda
