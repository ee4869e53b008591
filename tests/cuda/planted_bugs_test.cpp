// Each kernel here has a switch that plants a bug. The harness must pass it without, and catch it with.

#include <gmock/gmock.h>

#include "kernels/cuda/threads.cuh"
#include "kernels/memory.h"

namespace tailgrad::cuda {
namespace {

using testing::Each;

constexpr int kThreads = 2 * kWarp;

class PlantedBug : public testing::TestWithParam<fibers::Order> {
 protected:
  PlantedBug() {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    fibers::set_order(GetParam());
    set_checked_memory(true);
  }
  ~PlantedBug() override { set_checked_memory(false); }

  template <class Kernel, class Switch>
  static std::vector<float> run(Kernel kernel, Switch bug, int size = kThreads) {
    const DeviceArray<float> out(size, Device::cuda);
    launch(kernel, 1, kThreads, kThreads * sizeof(float), out.data(), bug);
    return out.to_vector();
  }
};

__global__ void write_ones(float* out, unsigned count) {
  if (threadIdx.x < count) out[threadIdx.x] = 1;
}

TEST_P(PlantedBug, WritePastAnArray) {
  EXPECT_THAT(run(write_ones, 50U, 50), Each(1));
  EXPECT_DEATH(run(write_ones, 51U, 50), "heap-buffer-overflow");
}

__global__ void write_shared(float* out, unsigned shift) {
  out[threadIdx.x] = dynamic_shared<float>()[threadIdx.x + shift] = 1;
}

TEST_P(PlantedBug, WritePastSharedMemory) {
  EXPECT_THAT(run(write_shared, 0U), Each(1));
  EXPECT_DEATH(run(write_shared, 1U), "heap-buffer-overflow");
}

enum class Wait : uint8_t { block, warp, nobody, half_the_block };

template <unsigned kDistance>
__global__ void read_neighbour(float* out, Wait wait) {
  dynamic_shared<float>()[threadIdx.x] = 1;
  if (wait == Wait::block || (wait == Wait::half_the_block && threadIdx.x < kWarp)) __syncthreads();
  if (wait == Wait::warp) __syncwarp();
  out[threadIdx.x] = dynamic_shared<float>()[threadIdx.x ^ kDistance];
}

TEST_P(PlantedBug, MissingBarrier) {
  const auto spoilt = testing::Contains(testing::IsNan());
  EXPECT_THAT(run(read_neighbour<kWarp>, Wait::block), Each(1));
  EXPECT_THAT(run(read_neighbour<kWarp>, Wait::warp), spoilt);
  EXPECT_THAT(run(read_neighbour<1>, Wait::warp), Each(1));
  EXPECT_THAT(run(read_neighbour<1>, Wait::nobody), spoilt);
}

TEST_P(PlantedBug, BarrierInABranch) {
  EXPECT_DEATH(run(read_neighbour<kWarp>, Wait::half_the_block), "not all threads of the block reach");
}

// The lower half of each warp swaps values with its neighbours.
__global__ void swap_in_lower_half(float* out, unsigned mask) {
  out[threadIdx.x] = 1;
  if (threadIdx.x % kWarp < kWarp / 2) {
    out[threadIdx.x] = threadIdx.x % 2 + __shfl_xor_sync(mask, static_cast<float>(threadIdx.x % 2), 1);
  }
}

TEST_P(PlantedBug, WrongShuffleMask) {
  EXPECT_THAT(run(swap_in_lower_half, 0x0000ffffU), Each(1));
  EXPECT_DEATH(run(swap_in_lower_half, kAllLanes), "a lane that never arrives");
  EXPECT_DEATH(run(swap_in_lower_half, 0x000000ffU), "leaves out the calling lane");
  EXPECT_DEATH(run(swap_in_lower_half, 0x00005555U << (GetParam() == fibers::Order::rising ? 0 : 1)),
               "leaves out the lane that is read");
}

INSTANTIATE_TEST_SUITE_P(BothOrders, PlantedBug,
                         testing::Values(fibers::Order::rising, fibers::Order::falling));

}  // namespace
}  // namespace tailgrad::cuda
