#pragma once

#include <climits>
#include <cstdint>

#include "base/error.h"
#include "kernels/cuda/driver.h"

// All that the kernels need beyond CUDA's built-in names. The test harness has its own version of this file.
namespace tailgrad::cuda {

// Queues a one-dimensional grid of whole warps.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, size_t shared_bytes,
            const Arguments&... arguments) {
  constexpr size_t kSharedWithoutAsking = 48 << 10;
  if (blocks == 0) return;
  require(blocks <= INT_MAX, "an op needs {} blocks on the GPU, and the limit is {}", blocks, INT_MAX);
  if (shared_bytes > kSharedWithoutAsking) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shared_bytes)),
          "reserve shared memory");
  }
  kernel<<<static_cast<unsigned>(blocks), threads, shared_bytes, stream()>>>(arguments...);
  check(cudaGetLastError(), "start a kernel");
}

template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

// One instruction, good to 2 units in the last place. exp2f() spends three more on subnormal results.
__device__ inline float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}
__device__ inline double fast_exp2(double x) { return exp2(x); }

}  // namespace tailgrad::cuda
