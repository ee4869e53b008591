#pragma once

#include <vector>

#include "graph/buckets.h"
#include "graph/graphs.h"

// What the structure-aware transformer needs to know of a graph. Both ignore the edges' direction: no walk
// along a DAG's edges ever returns.
namespace tailgrad {

// For each node, the nodes at most `hops` edges away, itself included, in rising order.
Buckets k_hop_neighbourhoods(const Graph& graph, int hops);

// Nodes by steps, row-major: the probability that a random walk is back after 1, 2... `steps` steps.
std::vector<float> random_walk_encoding(const Graph& graph, int steps);

}  // namespace tailgrad
