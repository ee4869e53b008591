#include "bench/ladder/rungs.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/slice.cuh"

namespace tailgrad::cuda {
namespace {

using ladder::Sum;

__global__ void scatter_rung(Sum sum) {
  const Aggregate<float>& in = sum.kernel;
  const int64_t edge = thread_number() / in.width;
  const int64_t i = thread_number() % in.width;
  if (edge >= in.csr.edges) return;
  atomicAdd(&in.out.data[sum.targets[edge] * in.width + i], in.x[sum.sources[edge] * in.width + i]);
}

__global__ void gather_rung(Aggregate<float> in) {
  const int64_t row = thread_number() / in.width;
  const int64_t i = thread_number() % in.width;
  if (row >= in.csr.rows) return;
  float sum = 0;
  for (int32_t position = in.csr.offsets[row]; position < in.csr.offsets[row + 1]; ++position) {
    sum += in.x[in.csr.columns[position] * in.width + i];
  }
  in.out.data[row * in.width + i] = sum;
}

template <int kVector>
__global__ void wide_gather_rung(Aggregate<float> in, int32_t lanes) {
  const int64_t row = thread_number() / lanes;
  if (row >= in.csr.rows) return;
  const Slice<8, kVector> slice{static_cast<int32_t>(in.width), static_cast<int32_t>(thread_number() % lanes),
                                lanes};
  std::array<float, 8> sums{};
  for (int32_t position = in.csr.offsets[row]; position < in.csr.offsets[row + 1]; ++position) {
    add_scaled(sums, 1.0F, slice.load(in.x + in.csr.columns[position] * in.width));
  }
  slice.store(in.out.data + row * in.width, sums);
}

void start_scatter(const Sum& sum) {
  const Aggregate<float>& in = sum.kernel;
  fill_bytes(in.out.data, 0, in.csr.rows * in.width * sizeof(float));
  launch_threads(scatter_rung, in.csr.edges * in.width, sum);
}

void start_gather(const Sum& sum) {
  launch_threads(gather_rung, sum.kernel.csr.rows * sum.kernel.width, sum.kernel);
}

void start_wide_gather(const Sum& sum) {
  const Aggregate<float>& in = sum.kernel;
  const auto lanes = static_cast<int32_t>(ceil_div(in.width, 8));
  const auto start = [&]<int kVector>() {
    launch_threads(wide_gather_rung<kVector>, int64_t{in.csr.rows} * lanes, in, lanes);
  };
  with_vector_size<float>(in.width, start, in.x, in.out.data);
}

void start_shipped(const Sum& sum) { sum.kernel.cuda(); }

}  // namespace
}  // namespace tailgrad::cuda

const std::array<tailgrad::ladder::Rung, 4> tailgrad::ladder::kCudaRungs{
    {{"scatter with atomics", cuda::start_scatter},
     {"gather", cuda::start_gather},
     {"gather with wide loads", cuda::start_wide_gather},
     {"shipped", cuda::start_shipped}}};
