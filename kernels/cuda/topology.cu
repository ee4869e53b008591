#include "kernels/arena.h"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/topology.cuh"

namespace tailgrad {

using namespace cuda;

namespace {

// A run gets several blocks only while there are too few runs to fill the card.
template <class Kernel>
void write_runs(const Kernel& kernel, int32_t runs, int32_t longest) {
  constexpr int64_t kEnoughBlocks = 2048;
  if (runs == 0) return;
  const int64_t blocks_per_run = std::min(longest / kBlock + int64_t{1}, ceil_div(kEnoughBlocks, runs));
  launch(write_runs_kernel<Kernel>, runs * blocks_per_run, kBlock, 0, kernel,
         static_cast<int32_t>(blocks_per_run));
}

}  // namespace

void Reindex::cuda() const { launch_threads(reindex_kernel, size, *this); }

void BuildCsr::cuda() const {
  Scratch scratch(Device::cuda);
  auto* const sorted_rows = scratch.take<int32_t>(edges);
  Reindex{.size = edges, .table = row_of_edge, .out = sorted_rows}.cuda();
  Reindex{.size = edges, .out = out.edge_ids}.cuda();
  stable_sort_by_key(sorted_rows, out.edge_ids, edges);
  launch_threads(finish_csr_kernel, std::max(rows + 1, edges), *this, sorted_rows);
}

void ExpandRuns::cuda() const { write_runs(*this, runs.count, runs.longest); }

void BatchCsr::cuda() const { write_runs(*this, nodes.count, std::max(nodes.longest, edges.longest)); }

}  // namespace tailgrad
