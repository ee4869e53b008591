#pragma once

#include <span>
#include <vector>

#include "kernels/index.h"

namespace tailgrad {

// One random key for each row of a tensor, so that a row's draws do not depend on its place in a batch.
using RowKeys = DeviceArray<uint32_t>;

// Many graphs, built once and kept on a device. Nodes and edges are numbered graph after graph, which is the
// order in which to store their features. Two sets with the same sizes are two kinds of edge on the same
// nodes.
class GraphSet {
 public:
  GraphSet() = default;
  // Each graph's edges use its own node numbers, from 0.
  GraphSet(std::span<const int32_t> sizes, std::span<const EdgeList> edges, Device device = Device::cpu);

  int32_t graph_count() const { return static_cast<int32_t>(max_degrees_.size()); }
  int32_t size(int32_t graph) const { return node_offsets_.at(graph + 1) - node_offsets_.at(graph); }
  Device device() const { return adjacency_.device(); }
  // Of each graph, and then the number of nodes.
  const std::vector<int32_t>& first_nodes() const { return node_offsets_; }
  const Adjacency& edges() const { return adjacency_; }

 private:
  friend class GraphBatch;

  std::vector<int32_t> node_offsets_, edge_offsets_;
  std::vector<int32_t> max_degrees_;  // of each graph, in either direction
  Adjacency adjacency_;
};

// Chosen graphs of a set as one graph of disconnected parts. Only a few numbers for each graph go to the
// device; it copies the rest from the set.
class GraphBatch {
 public:
  // A graph may be chosen more than once.
  GraphBatch(const GraphSet& set, std::span<const int32_t> graphs);

  const Segments& graphs() const { return segments_; }
  // Each node's number in the set.
  Index stored_nodes() const;
  // From one random key for each choice.
  RowKeys node_keys(std::span<const uint64_t> keys) const;

  // The chosen graphs' edges in `set`, which is the batch's own or one with the same sizes.
  Adjacency edges(const GraphSet& set) const;
  // Each of those edges' number in the set.
  Index stored_edges(const GraphSet& set) const;

 private:
  // Where the chosen graphs' nodes or edges are in the set and in the batch.
  struct Placement {
    std::vector<int32_t> sizes;
    Ids stored_then_offsets;
    int32_t total = 0;
    int32_t longest = 0;
    Runs runs() const;
  };
  Placement place(const std::vector<int32_t>& stored_offsets, Device device) const;
  void check_same_nodes(const GraphSet& set) const;

  std::vector<int32_t> graphs_;
  std::vector<int32_t> first_nodes_;
  Placement nodes_;
  Segments segments_;
  int32_t stored_node_count_;
};

}  // namespace tailgrad
