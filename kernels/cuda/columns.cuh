#pragma once

#include "kernels/arena.h"
#include "kernels/cuda/threads.cuh"

// Reductions over an axis, in one launch and in a fixed order. A block takes a few neighbouring outputs, and
// its threads share out their terms. Where there are too few outputs to fill the card, several blocks share
// them, and whichever finishes last adds up the parts.
//
// Terms says what is reduced:
//   Value                                 a number, or a few
//   Value identity()
//   Value combine(Value, Value)
//   Term term(outer, index, inner)        a Value, or only the loads for one if the rest has branches
//   Value combine(Value, Term)
//   void finish(output, Value)            output = outer * inner_size + inner
namespace tailgrad::cuda {

inline constexpr int kColumnBlock = 256;
inline constexpr int kBlocksToFill = 512;
inline constexpr int kTermsInFlight = 8;

// How many blocks of each tile are done. The last one to count leaves a 0 for the next launch.
static __device__ unsigned finished_blocks[kBlocksToFill];

struct ColumnPlan {
  int64_t outputs, count, inner_size;
  int32_t tile;    // outputs for each block
  int32_t splits;  // blocks for each tile
};

// Combines fetch(index) for every `stride`-th index below `end`, and fetches several before it uses one.
template <class Terms, class Fetch>
__device__ auto combine_every(const Terms& terms, int64_t index, int64_t stride, int64_t end, Fetch fetch) {
  auto value = terms.identity();
  for (; index + (kTermsInFlight - 1) * stride < end; index += kTermsInFlight * stride) {
    decltype(fetch(index)) fetched[kTermsInFlight];
#pragma unroll
    for (int i = 0; i < kTermsInFlight; ++i) fetched[i] = fetch(index + i * stride);
#pragma unroll
    for (int i = 0; i < kTermsInFlight; ++i) value = terms.combine(value, fetched[i]);
  }
#pragma unroll 4
  for (; index < end; index += stride) value = terms.combine(value, fetch(index));
  return value;
}

// Combines the values of the threads that share an output, and gives the result to the first of them.
template <class Terms, class Value>
__device__ Value combine_in_block(const Terms& terms, Value value, int tile) {
  Value* const shared = dynamic_shared<Value>();
  for (unsigned half = kColumnBlock / 2; half >= static_cast<unsigned>(tile); half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) shared[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < half) value = terms.combine(value, shared[threadIdx.x + half]);
  }
  return value;
}

template <class Terms>
__global__ void __launch_bounds__(kColumnBlock, 1)
    reduce_columns_kernel(Terms terms, ColumnPlan plan, typename Terms::Value* parts) {
  const int64_t tile = blockIdx.x / plan.splits;
  const int64_t split = blockIdx.x % plan.splits;
  const int64_t output = tile * plan.tile + threadIdx.x % plan.tile;
  const int64_t share = threadIdx.x / plan.tile;
  const int64_t shares = kColumnBlock / plan.tile;
  const bool exists = output < plan.outputs;

  auto value = terms.identity();
  if (exists) {
    const int64_t outer = output / plan.inner_size;
    const int64_t inner = output - outer * plan.inner_size;
    value = combine_every(terms, split * shares + share, plan.splits * shares, plan.count,
                          [&](int64_t index) { return terms.term(outer, index, inner); });
  }
  value = combine_in_block(terms, value, plan.tile);

  if (plan.splits > 1) {
    if (exists && share == 0) parts[split * plan.outputs + output] = value;
    __threadfence();
    __syncthreads();
    const unsigned last = plan.splits - 1;
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&finished_blocks[tile], last) == last)) return;
    __threadfence();
    value = combine_every(terms, share, shares, exists ? plan.splits : 0,
                          [&](int64_t part) { return parts[part * plan.outputs + output]; });
    value = combine_in_block(terms, value, plan.tile);
  }
  if (exists && share == 0) terms.finish(output, value);
}

// Reduces the middle axis of [outer, count, inner].
template <class Terms>
void reduce_columns(int64_t outer, int64_t count, int64_t inner, const Terms& terms) {
  constexpr int kLeastTermsPerThread = 8;
  const int64_t outputs = outer * inner;
  if (outputs == 0) return;
  const int shares =
      power_of_two(ceil_div(count, kLeastTermsPerThread), kColumnBlock / power_of_two(inner, kWarp));
  const int tile = kColumnBlock / shares;
  const int64_t tiles = ceil_div(outputs, tile);
  // The last block adds the parts alone, so there are about as many of them as each block has terms.
  const auto balanced = static_cast<int64_t>(2 * std::sqrt(count));
  const int64_t splits = std::max<int64_t>(
      std::min({count / (shares * kLeastTermsPerThread), kBlocksToFill / tiles, balanced}), 1);
  Scratch scratch(Device::cuda);
  using Value = typename Terms::Value;
  launch(reduce_columns_kernel<Terms>, tiles * splits, kColumnBlock, kColumnBlock * sizeof(Value), terms,
         ColumnPlan{outputs, count, inner, tile, static_cast<int32_t>(splits)},
         scratch.take<Value>(splits > 1 ? splits * outputs : 0));
}

// The part of Terms that is the same for any two sums taken together, such as a weight's and a bias's
// gradient.
template <class T>
struct TwoSums {
  struct alignas(2 * sizeof(T)) Value {
    T first, second;
  };
  Output<T> first, second;

  __device__ Value identity() const { return {0, 0}; }
  __device__ Value combine(Value a, Value b) const { return {a.first + b.first, a.second + b.second}; }
  __device__ void finish(int64_t output, Value sums) const {
    put(first, output, sums.first);
    put(second, output, sums.second);
  }
};

}  // namespace tailgrad::cuda
