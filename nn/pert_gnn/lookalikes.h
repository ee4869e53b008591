#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/traces.h"
#include "kernels/graph_batch.h"

namespace tailgrad::pert {

// The edges of one layer of edge attention, from the rows that it reads to those that it makes.
struct LayerEdges {
  Adjacency edges;
  Index kinds;
  std::optional<Index> own;  // The row that each new one comes from, unless that has its own number.
};

// Nodes that look alike as far as k hops have the same state after k layers. An API's variants share most of
// their calls, so many of a mixture's nodes do, and each such state needs only one row.
class Lookalikes {
 public:
  // The graphs and their edges' kinds must be on the CPU. `inputs` has a hash of each node's own.
  Lookalikes(GraphSet graphs, Index edge_kinds, std::vector<uint64_t> inputs, int layers);

  // Each a list of rows, mixture after mixture.
  struct Rows {
    std::vector<int32_t> nodes;  // In the set, one that stands for each row.
    std::vector<int32_t> sizes;  // Of each mixture.
  };
  struct Merged {
    Rows inputs, outputs;
    std::vector<LayerEdges> layers;
    std::vector<double> weights;  // Of each output in Eq. 6, which is over the means of the graphs.
  };
  Merged merge(std::span<const Mixture* const> mixtures) const;

 private:
  Rows rows_read_by(const Rows& made, std::span<const uint64_t> looks, LayerEdges& layer) const;

  GraphSet graphs_;
  Index edge_kinds_;
  std::vector<std::vector<uint64_t>> looks_;  // By hops and node: a hash of all within that reach.
};

}  // namespace tailgrad::pert
