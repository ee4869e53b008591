#include "kernels/graph_batch.h"

#include <algorithm>

#include "base/error.h"

namespace tailgrad {

GraphSet::GraphSet(std::span<const int32_t> sizes, std::span<const EdgeList> edges, Device device)
    : node_offsets_(offsets_of(sizes, "nodes")), edge_offsets_{0} {
  require(sizes.size() == edges.size(), "a graph set has {} sizes but {} edge lists", sizes.size(),
          edges.size());
  EdgeList all;
  for (size_t graph = 0; graph < sizes.size(); ++graph) {
    const auto append = [&](std::span<const int32_t> ends, std::vector<int32_t>& to) {
      check_ids(ends, sizes[graph], "an edge's end");
      for (const int32_t node : ends) to.push_back(node_offsets_[graph] + node);
      return max_degree(ends, sizes[graph]);
    };
    max_degrees_.push_back(
        std::max(append(edges[graph].sources, all.sources), append(edges[graph].targets, all.targets)));
    require(all.sources.size() == all.targets.size(), "graph {} has {} sources but {} targets", graph,
            edges[graph].sources.size(), edges[graph].targets.size());
    edge_offsets_.push_back(checked_count(std::ssize(all.sources), "edges"));
  }
  adjacency_ = Adjacency(all, node_offsets_.back(), device);
}

Runs GraphBatch::Placement::runs() const {
  const auto count = static_cast<int32_t>(sizes.size());
  return {count, longest, stored_then_offsets.data(), stored_then_offsets.data() + count};
}

GraphBatch::Placement GraphBatch::place(const std::vector<int32_t>& stored_offsets, Device device) const {
  Placement placement;
  std::vector<int32_t> numbers;
  numbers.reserve(2 * graphs_.size() + 1);
  placement.sizes.reserve(graphs_.size());
  for (const int32_t graph : graphs_) {
    numbers.push_back(stored_offsets[graph]);
    placement.sizes.push_back(stored_offsets[graph + 1] - stored_offsets[graph]);
  }
  const std::vector<int32_t> offsets = offsets_of(placement.sizes, "nodes or edges in a batch");
  numbers.append_range(offsets);
  placement.stored_then_offsets = Ids(numbers, device);
  placement.total = offsets.back();
  placement.longest = std::ranges::max(placement.sizes);
  return placement;
}

GraphBatch::GraphBatch(const GraphSet& set, std::span<const int32_t> graphs)
    : graphs_(graphs.begin(), graphs.end()),
      stored_node_count_(set.node_offsets_.empty() ? 0 : set.node_offsets_.back()) {
  require(!graphs.empty(), "a batch needs at least one graph");
  check_ids(graphs, set.graph_count(), "graph");
  const Device device = set.device();
  for (const int32_t graph : graphs) first_nodes_.push_back(set.node_offsets_[graph]);
  nodes_ = place(set.node_offsets_, device);
  segments_ = Segments(nodes_.sizes, device);
}

Index GraphBatch::stored_nodes() const {
  Ids stored(nodes_.total, segments_.device());
  run(segments_.device(), ExpandRuns{.runs = nodes_.runs(), .stored_item = stored.data()});
  return {std::move(stored), stored_node_count_};
}

RowKeys GraphBatch::node_keys(std::span<const uint64_t> keys) const {
  require(keys.size() == graphs_.size(), "a batch has {} graphs but {} keys", graphs_.size(), keys.size());
  const Device device = segments_.device();
  const DeviceArray<uint64_t> graph_keys(keys, device);
  RowKeys node_keys(nodes_.total, device);
  run(device,
      ExpandRuns{.runs = nodes_.runs(), .run_keys = graph_keys.data(), .item_keys = node_keys.data()});
  return node_keys;
}

void GraphBatch::check_same_nodes(const GraphSet& set) const {
  bool same = set.device() == segments_.device();
  for (size_t i = 0; same && i < graphs_.size(); ++i) {
    same = graphs_[i] < set.graph_count() && set.node_offsets_[graphs_[i]] == first_nodes_[i] &&
           set.size(graphs_[i]) == nodes_.sizes[i];
  }
  require(same, "a batch can only take edges from a set with its own set's graph sizes and device");
}

Adjacency GraphBatch::edges(const GraphSet& set) const {
  check_same_nodes(set);
  const Placement edges = place(set.edge_offsets_, set.device());
  int32_t max_degree = 0;
  for (const int32_t graph : graphs_) max_degree = std::max(max_degree, set.max_degrees_[graph]);
  const auto copy = [&](const Csr& stored) {
    CsrArrays csr = CsrArrays::uninitialised(nodes_.total, edges.total, max_degree, set.device());
    run(set.device(), BatchCsr{nodes_.runs(), edges.runs(), stored, csr.output()});
    return csr;
  };
  return {copy(set.adjacency_.incoming()), copy(set.adjacency_.outgoing())};
}

Index GraphBatch::stored_edges(const GraphSet& set) const {
  check_same_nodes(set);
  const Placement edges = place(set.edge_offsets_, set.device());
  Ids stored(edges.total, set.device());
  run(set.device(), ExpandRuns{.runs = edges.runs(), .stored_item = stored.data()});
  return {std::move(stored), set.edge_offsets_.back()};
}

}  // namespace tailgrad
