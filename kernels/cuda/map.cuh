#pragma once

#include <utility>

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"

namespace tailgrad::cuda {

inline constexpr int kPointsPerThread = 4;

// Choosing the formula at run time costs a few instructions of a kernel that waits for memory anyway, and
// saves compiling a kernel for each.
template <class T, size_t... kFormulas>
__device__ __noinline__ T evaluate_any(Formula formula, T a, T b, T c, std::index_sequence<kFormulas...>) {
  T result = 0;
  static_cast<void>(
      ((formula == Formula{kFormulas} && (result = evaluate<Formula{kFormulas}>(a, b, c), true)) || ...));
  return result;
}

// The map has been merged, so its unused axes come first. All loads start before the first store.
template <class T, int kAxes>
__global__ void map_kernel(Map<T> map, int64_t size) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x * kPointsPerThread + threadIdx.x;
  T a[kPointsPerThread], b[kPointsPerThread], c[kPointsPerThread], before[kPointsPerThread];
  int64_t out_at[kPointsPerThread];
#pragma unroll
  for (int i = 0; i < kPointsPerThread; ++i) {
    int64_t rest = first + i * blockDim.x;
    if (rest >= size) break;
    Axes point{};
#pragma unroll
    for (int axis = kMaxRank - 1; axis > kMaxRank - kAxes; --axis) {
      const int64_t outer = rest / map.extents[axis];
      point[axis] = rest - outer * map.extents[axis];
      rest = outer;
    }
    point[kMaxRank - kAxes] = rest;
    const auto offset = [&](const Axes& strides) {
      return point[0] * strides[0] + point[1] * strides[1] + point[2] * strides[2] + point[3] * strides[3];
    };
    const auto read = [&](const Operand<T>& x) {
      return x.data != nullptr ? x.data[offset(x.strides)] : x.constant;
    };
    a[i] = read(map.a);
    b[i] = read(map.b);
    c[i] = read(map.c);
    out_at[i] = offset(map.out_strides);
    before[i] = map.out.accumulate ? map.out.data[out_at[i]] : 0;
  }
#pragma unroll
  for (int i = 0; i < kPointsPerThread; ++i) {
    if (first + i * blockDim.x >= size) break;
    const T value = evaluate_any(map.formula, a[i], b[i], c[i],
                                 std::make_index_sequence<static_cast<size_t>(Formula::count)>());
    map.out.data[out_at[i]] = map.out.accumulate ? before[i] + value : value;
  }
}

}  // namespace tailgrad::cuda
