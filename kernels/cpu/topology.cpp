#include "kernels/topology.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/shares.h"

namespace tailgrad {

// A counting sort. Each offset starts at its row's end and walks back to the row's start.
void BuildCsr::cpu() const {
  std::fill_n(out.offsets, rows + 1, 0);
  for (int32_t edge = 0; edge < edges; ++edge) ++out.offsets[row_of_edge[edge]];
  std::partial_sum(out.offsets, out.offsets + rows + 1, out.offsets);
  for (int32_t edge = edges - 1; edge >= 0; --edge) {
    const int32_t position = --out.offsets[row_of_edge[edge]];
    out.columns[position] = column_of_edge[edge];
    out.edge_ids[position] = edge;
  }
}

// Each share below works on a copy of the kernel, which the compiler knows that no store can change.

void Reindex::cpu() const {
  for_shares(size, 4, [this](int64_t begin, int64_t end) {
    const Reindex kernel = *this;
    for (int64_t i = begin; i < end; ++i) kernel.write(i);
  });
}

void ExpandRuns::cpu() const {
  for_shares(runs.count, int64_t{4} * runs.longest, [this](int64_t begin, int64_t end) {
    const ExpandRuns kernel = *this;
    for (auto run = static_cast<int32_t>(begin); run < end; ++run) {
      const int32_t length = runs.offsets[run + 1] - runs.offsets[run];
      for (int32_t item = 0; item < length; ++item) kernel.write(run, item);
    }
  });
}

// write() for whole runs, which the compiler can vectorise.
void BatchCsr::cpu() const {
  const auto copy = [](const Runs& runs, int64_t run, const int32_t* from, int32_t* to, int32_t shift) {
    std::transform(from + runs.stored[run],
                   from + runs.stored[run] + (runs.offsets[run + 1] - runs.offsets[run]),
                   to + runs.offsets[run], [shift](int32_t id) { return id + shift; });
  };
  for_shares(nodes.count, edges.longest, [&](int64_t begin, int64_t end) {
    for (int64_t graph = begin; graph < end; ++graph) {
      const int32_t edge_shift = edges.offsets[graph] - edges.stored[graph];
      copy(nodes, graph, stored.offsets, out.offsets, edge_shift);
      copy(edges, graph, stored.columns, out.columns, nodes.offsets[graph] - nodes.stored[graph]);
      copy(edges, graph, stored.edge_ids, out.edge_ids, edge_shift);
    }
  });
  if (nodes.count > 0) out.offsets[nodes.offsets[nodes.count]] = edges.offsets[nodes.count];
}

}  // namespace tailgrad
