#pragma once

#include <cmath>

#include "kernels/cuda/threads.cuh"

namespace tailgrad::cuda {

struct Edge {
  int32_t column, id;
};

// Cuts a graph into tasks, none longer than a chunk. A row with more edges than that is a hub: the edge array
// is cut into chunks, and each piece of a hub is a task. Any other row is one task.
struct RowPlan {
  static constexpr int32_t kSmallestChunk = 32;

  Csr csr;
  // Walking a chunk and merging a hub's pieces are both serial, and this keeps the two about equally long.
  int32_t chunk = std::max(kSmallestChunk, static_cast<int32_t>(std::sqrt(csr.max_degree)) / 4);
  // Two for each chunk, as no more hubs can reach into one: the hub that holds its first edge, and the one
  // that starts after that. None if the graph has no hub.
  int32_t slots = csr.max_degree > chunk ? static_cast<int32_t>(2 * ceil_div(csr.edges, chunk)) : 0;

  explicit RowPlan(const Csr& graph) : csr(graph) {}

  constexpr int32_t tasks() const { return slots + csr.rows; }

  // The hubs' pieces are among the first `slots` tasks, because they take longest.
  __device__ RowTask task(int64_t number) const {
    if (number >= tasks()) return {};
    if (csr.schedule != nullptr) return csr.schedule[number];
    const auto index = static_cast<int32_t>(number);
    return index < slots ? hub_piece(index) : whole_row(index - slots);
  }

  // The edges to walk.
  __device__ int32_t begin(const RowTask& task) const {
    return task.slot < 0 ? task.first : max(task.first, task.slot / 2 * chunk);
  }
  __device__ int32_t end(const RowTask& task) const {
    return task.slot < 0 ? task.last : min(task.last, (task.slot / 2 + 1) * chunk);
  }
  __device__ Edge edge(int32_t position) const { return {csr.columns[position], csr.edge_ids[position]}; }

 private:
  __device__ RowTask whole_row(int32_t row) const {
    const int32_t first = csr.offsets[row];
    const int32_t last = csr.offsets[row + 1];
    if (last - first > chunk) return {};
    return {row, first, last, RowTask::kWholeRow};
  }

  __device__ RowTask hub_piece(int32_t slot) const {
    const int32_t low = slot / 2 * chunk;
    const int32_t high = min(low + chunk, csr.edges);
    const bool starts_inside = slot % 2 == 1;
    const int32_t row = last_at_most(csr.offsets, csr.rows, starts_inside ? high - 1 : low);
    const int32_t first = csr.offsets[row];
    const int32_t last = csr.offsets[row + 1];
    if (last - first <= chunk || (starts_inside && first <= low)) return {};
    return {row, first, last, slot};
  }
};

}  // namespace tailgrad::cuda
