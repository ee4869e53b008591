#pragma once

#include <cstdint>
#include <vector>

#include "graph/call_tree.h"

namespace tailgrad {

// A span graph's nodes are all kStart.
enum class Stage : uint8_t { kStart, kSend, kReceive, kEnd };
inline constexpr int kStageCount = 4;

// kWork joins two stages of one span. A span graph has only the two kinds of call.
enum class EdgeKind : uint8_t { kWork, kCall, kReturn, kDetachedCall, kDetachedReturn };
inline constexpr int kEdgeKindCount = 5;

// A DAG with its nodes in topological order, so node 0 is the source.
struct Graph {
  struct Node {
    int32_t operation;  // Into Catalog::operations, which also gives the service.
    Stage stage;
    int32_t min_depth;  // Edges on the shortest path from the source (section 5.1).
    int32_t max_depth;  // And on the longest.

    bool operator==(const Node&) const = default;
  };

  struct Edge {
    int32_t from;
    int32_t to;
    EdgeKind kind;

    bool operator==(const Edge&) const = default;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;  // Sorted by `to`.

  bool operator==(const Graph&) const = default;
};

// Definition 3.2: n nodes and n - 1 edges.
Graph span_graph(const CallTree& tree);

// Algorithm 1: 4n - 2 nodes and 5n - 4 edges. The last node is the sink.
Graph pert_graph(const CallTree& tree);

// The PERT graph of random_call_tree(spans, random).
Graph random_pert_graph(int32_t spans, Random& random);

}  // namespace tailgrad
