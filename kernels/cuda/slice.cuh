#pragma once

#include <array>
#include <type_traits>

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"

// A thread's part of a row of features, held in registers and moved 16 bytes at a time where it can be.
namespace tailgrad::cuda {

template <class T, int kCount>
struct alignas(std::min<size_t>(sizeof(T) * kCount, 16)) Vector {
  T values[kCount];
};

// Which kSize columns of a row one of `lanes` threads takes: runs of kVector, dealt out in turn, so that
// neighbouring threads touch neighbouring memory. Columns past the width read as 0 and are not written.
template <int kSize, int kVector>
struct Slice {
  int32_t width, lane, lanes;

  __device__ int32_t column_of(int i) const { return (i / kVector * lanes + lane) * kVector; }

  template <class T>
  __device__ std::array<T, kSize> load(const T* row) const {
    std::array<T, kSize> values;
#pragma unroll
    for (int i = 0; i < kSize; i += kVector) {
      Vector<T, kVector> run{};
      if (column_of(i) < width) run = *reinterpret_cast<const Vector<T, kVector>*>(row + column_of(i));
#pragma unroll
      for (int j = 0; j < kVector; ++j) values[i + j] = run.values[j];
    }
    return values;
  }

  template <class T>
  __device__ void store(T* row, const std::array<T, size_t{kSize}>& values) const {
#pragma unroll
    for (int i = 0; i < kSize; i += kVector) {
      Vector<T, kVector> run;
#pragma unroll
      for (int j = 0; j < kVector; ++j) run.values[j] = values[i + j];
      if (column_of(i) < width) *reinterpret_cast<Vector<T, kVector>*>(row + column_of(i)) = run;
    }
  }

  template <class T>
  __device__ void put(Output<T> out, int64_t row_start, std::array<T, size_t{kSize}> values) const {
    if (out.accumulate) {
      const auto before = load(out.data + row_start);
#pragma unroll
      for (int i = 0; i < kSize; ++i) values[i] += before[i];
    }
    store(out.data + row_start, values);
  }
};

// The order of the terms is fixed, so a backward pass recomputes the very bits of its forward pass.
template <class T, size_t kSize>
__device__ T dot(const std::array<T, kSize>& a, const std::array<T, kSize>& b) {
  T sum = 0;
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) sum = MulAdd(a[i], b[i], sum);
  return sum;
}

template <class T, size_t kSize>
__device__ void add_scaled(std::array<T, kSize>& sum, T factor, const std::array<T, kSize>& values) {
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) sum[i] = MulAdd(factor, values[i], sum[i]);
}

template <class T, size_t kSize>
__device__ std::array<T, kSize> scaled(std::array<T, kSize> values, T factor) {
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) values[i] *= factor;
  return values;
}

// Whether every row of these float32 arrays starts at a multiple of 16 bytes.
template <class T, class... Pointers>
bool allows_wide_loads(int64_t width, Pointers... arrays) {
  return std::is_same_v<T, float> && width % 4 == 0 &&
         ((reinterpret_cast<uintptr_t>(arrays) % 16 == 0) && ...);
}

// Calls body.operator()<kVector>(), with 4 where wide loads are allowed and with 1 elsewhere.
template <class T, class Body, class... Pointers>
void with_vector_size(int64_t width, Body body, Pointers... arrays) {
  require(width <= INT32_MAX / 2, "a row of {} values is too wide for the GPU", width);
  if constexpr (std::is_same_v<T, float>) {
    if (allows_wide_loads<T>(width, arrays...)) return body.template operator()<4>();
  }
  body.template operator()<1>();
}

}  // namespace tailgrad::cuda
