#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/cuda/platform.cuh"
#include "kernels/device.h"
#include "kernels/views.h"

// How threads find their work, and how the lanes of a warp combine it.
namespace tailgrad::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 128;

// Every shuffle names the whole warp. A lane with nothing to do stays, and works on zeros.
inline constexpr unsigned kAllLanes = 0xffffffff;

constexpr int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The least power of two that is at least `wanted`, but no more than `most`.
constexpr int power_of_two(int64_t wanted, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(wanted, most))));
}

// Starts at least `threads` threads, which find their number with thread_number().
template <class Kernel, class... Arguments>
void launch_threads(Kernel kernel, int64_t threads, const Arguments&... arguments) {
  launch(kernel, ceil_div(threads, kBlock), kBlock, 0, arguments...);
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// Combines a value across each aligned group of `lanes` lanes, a power of two. All of them get the result.
template <class T, class Combine>
__device__ T across_lanes(T value, int lanes, Combine combine) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ T sum_across_lanes(T value, int lanes) {
  return across_lanes(value, lanes, [](T a, T b) { return a + b; });
}

template <class T>
__device__ void put(Output<T> out, int64_t at, T value) {
  out.data[at] = out.accumulate ? out.data[at] + value : value;
}

// The last index in [0, count) whose value is at most `wanted`. Values rise, and the first is at most that.
__device__ inline int32_t last_at_most(const int32_t* values, int32_t count, int32_t wanted) {
  int32_t low = 0;
  while (count > 1) {
    const int32_t half = count / 2;
    if (values[low + half] <= wanted) low += half;
    count -= half;
  }
  return low;
}

// A group of lanes takes one row of a dense matrix, each lane every `lanes`-th column.
struct RowLanes {
  int64_t row, first_column, width;  // width is 0 past the last row
  int lanes;
  bool exists;

  static int count_for(int64_t width) { return power_of_two(ceil_div(width, 4), kWarp); }

  __device__ RowLanes(int64_t rows, int64_t row_width, int count)
      : row(thread_number() / count),
        first_column(threadIdx.x % count),
        width(row < rows ? row_width : 0),
        lanes(count),
        exists(row < rows) {}

  __device__ bool leads() const { return first_column == 0 && exists; }

  // Calls body(column, index in the matrix) for this lane's columns.
  template <class Body>
  __device__ void for_columns(Body body) const {
    for (int64_t column = first_column; column < width; column += lanes) body(column, row * width + column);
  }

  template <class T, class Term>
  __device__ T sum(Term term) const {
    T total = 0;
    for_columns([&](int64_t column, int64_t at) { total += term(column, at); });
    return sum_across_lanes(total, lanes);
  }
};

// Starts kernel(arguments, lanes), which makes a RowLanes.
template <class Kernel, class Arguments>
void launch_rows(Kernel kernel, int64_t rows, int64_t width, const Arguments& arguments) {
  const int lanes = RowLanes::count_for(width);
  launch_threads(kernel, rows * lanes, arguments, lanes);
}

}  // namespace tailgrad::cuda
