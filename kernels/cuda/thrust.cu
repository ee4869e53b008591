#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <thrust/system_error.h>

#include "base/error.h"
#include "kernels/arena.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/libraries.h"

namespace tailgrad::cuda {
namespace {

// Left to itself, Thrust would call cudaMalloc and cudaFree, which wait for the GPU.
struct ScratchAllocator {
  using value_type = char;
  Scratch& scratch;
  char* allocate(std::ptrdiff_t bytes) { return scratch.take<char>(bytes); }
  void deallocate(char* /*block*/, size_t /*bytes*/) {}
};

}  // namespace

void stable_sort_by_key(int32_t* keys, int32_t* values, int32_t count) {
  Scratch scratch(Device::cuda);
  ScratchAllocator allocator{scratch};
  try {
    thrust::stable_sort_by_key(thrust::cuda::par_nosync(allocator).on(stream()), keys, keys + count, values);
  } catch (const thrust::system_error& error) {
    fail("the GPU failed to sort: {}", error.what());
  }
}

}  // namespace tailgrad::cuda
