#pragma once

#include "bench/flags.h"
#include "graph/graphs.h"
#include "kernels/adjacency.h"

namespace tailgrad::bench {

// The batch of graphs that every row works on.
struct Problem {
  explicit Problem(const Flags& flags);

  int64_t edge_count() const { return std::ssize(edges.sources); }

  Flags flags;
  std::vector<Graph> graphs;   // none where the flags ask for one large graph
  std::vector<int32_t> sizes;  // of each graph
  EdgeList edges;              // numbered through the whole batch, and sorted by target
  int64_t nodes = 0;
  double pairs = 0;  // the sum of the squared sizes
};

}  // namespace tailgrad::bench
