#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "tests/cuda/harness/fibers.h"

// Comes before kernels/cuda/platform.cuh on the include path, so that the real kernels and their launchers
// compile as plain C++ and run on fibers.

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's
#define __global__
#define __device__
#define __noinline__
#define __launch_bounds__(...)

namespace tailgrad::cuda {

inline const fibers::Number& threadIdx = fibers::position.thread;
inline const fibers::Number& blockIdx = fibers::position.block;
inline const fibers::Number& blockDim = fibers::position.threads;
inline const fibers::Number& gridDim = fibers::position.blocks;

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, size_t shared_bytes,
            const Arguments&... arguments) {
  if (blocks != 0) fibers::run_grid(blocks, threads, shared_bytes, [&] { kernel(arguments...); });
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(fibers::shared_memory());
}

template <class T>
T fast_exp2(T x) {
  return std::exp2(x);
}

using std::max;
using std::min;
using Where = std::source_location;

inline unsigned own_lane() { return threadIdx.x % 32; }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned distance, Where where = Where::current()) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = fibers::exchange(mask, bits, own_lane() ^ distance, where).value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline unsigned __ballot_sync(unsigned mask, bool vote, Where where = Where::current()) {
  return fibers::exchange(mask, vote ? 1 : 0, own_lane(), where).votes;
}
inline bool __any_sync(unsigned mask, bool vote, Where where = Where::current()) {
  return __ballot_sync(mask, vote, where) != 0;
}
inline void __syncwarp(Where where = Where::current()) { __ballot_sync(~0U, false, where); }

inline bool __syncthreads_or(bool vote, Where where = Where::current()) {
  return fibers::block_barrier(vote, where);
}
inline void __syncthreads(Where where = Where::current()) { __syncthreads_or(false, where); }

// One thread runs at a time, so every write is seen at once.
inline void __threadfence() {}
inline float atomicAdd(float* sum, float term) { return std::exchange(*sum, *sum + term); }
inline unsigned atomicInc(unsigned* counter, unsigned last) {
  const unsigned before = *counter;
  *counter = before >= last ? 0 : before + 1;
  return before;
}

inline int __popc(unsigned bits) { return std::popcount(bits); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

}  // namespace tailgrad::cuda
// NOLINTEND(bugprone-reserved-identifier)
