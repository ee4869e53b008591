#pragma once

#include "kernels/cuda/threads.cuh"
#include "kernels/topology.h"

namespace tailgrad::cuda {

static __global__ void reindex_kernel(Reindex in) {
  if (thread_number() < in.size) in.write(thread_number());
}

// `rows` holds the edges' rows in rising order, and out.edge_ids their ids in that order.
static __global__ void finish_csr_kernel(BuildCsr in, const int32_t* rows) {
  const int64_t i = thread_number();
  if (i < in.edges) in.out.columns[i] = in.column_of_edge[in.out.edge_ids[i]];
  if (i <= in.rows) {
    const auto before = static_cast<int32_t>(i - 1);
    in.out.offsets[i] = in.edges == 0 || rows[0] > before ? 0 : last_at_most(rows, in.edges, before) + 1;
  }
}

constexpr int32_t items_of(const ExpandRuns& in, int32_t run) {
  return in.runs.offsets[run + 1] - in.runs.offsets[run];
}

constexpr int32_t items_of(const BatchCsr& in, int32_t graph) {
  return 1 + std::max(in.nodes.offsets[graph + 1] - in.nodes.offsets[graph],
                      in.edges.offsets[graph + 1] - in.edges.offsets[graph]);
}

template <class Kernel>
__global__ void write_runs_kernel(Kernel in, int32_t blocks_per_run) {
  const auto run = static_cast<int32_t>(blockIdx.x / blocks_per_run);
  const int32_t items = items_of(in, run);
  for (int64_t item = blockIdx.x % blocks_per_run * kBlock + threadIdx.x; item < items;
       item += blocks_per_run * kBlock) {
    in.write(run, static_cast<int32_t>(item));
  }
}

}  // namespace tailgrad::cuda
