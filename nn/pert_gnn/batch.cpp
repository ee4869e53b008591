#include "nn/pert_gnn/batch.h"

#include <algorithm>

#include "base/threads.h"

namespace tailgrad::pert {
namespace {

// Costs are in nodes. A request's history and head cost about as much as a few of them.
constexpr int64_t kRequestCost = 4;
constexpr int64_t kCpuShardCost = 2000;
constexpr int64_t kSmallestShardCost = 200;
constexpr int64_t kGpuShardCost = 400'000;

int64_t cost_of(const Part& part, std::span<const Topology> topologies) {
  int64_t cost = kRequestCost * std::ssize(part.requests);
  for (size_t kind = 0; kind < topologies.size(); ++kind) {
    for (const int32_t variant : part.mixtures[kind].variants) cost += topologies[kind].graphs.size(variant);
  }
  return cost;
}

int64_t shard_count(int64_t cost, Device device) {
  if (device == Device::cuda) return (cost + kGpuShardCost - 1) / kGpuShardCost;
  const int64_t threads = part_count(cost, kSmallestShardCost);
  return threads * ((cost + threads * kCpuShardCost - 1) / (threads * kCpuShardCost));
}

Batch::Graphs graphs_of(const Shard& shard, const Dataset& data, const Topology& topology, size_t kind,
                        double kind_weight, Encoder encoder) {
  const TensorOptions options = topology.node_features.options();
  std::vector<int32_t> variants;
  std::vector<int32_t> snapshots;
  std::vector<int32_t> part_sizes;
  std::vector<uint64_t> keys;
  std::vector<double> weights;
  for (const Part& part : shard) {
    const Mixture& mixture = part.mixtures[kind];
    part_sizes.push_back(static_cast<int32_t>(mixture.variants.size()));
    for (size_t place = 0; place < mixture.variants.size(); ++place) {
      variants.push_back(mixture.variants[place]);
      snapshots.push_back(part.snapshot);
      keys.push_back(mix_keys(part.key, kind, place));
      weights.push_back(kind_weight * mixture.probabilities[place]);
    }
  }
  const GraphBatch batch(topology.graphs, variants, keys);
  const Index& nodes = batch.stored_nodes();
  Batch::Graphs graphs{.structure = {.edges = batch.edges(topology.graphs), .graphs = batch.graphs()},
                       .operations = topology.operations[nodes],
                       .features = gather(topology.node_features, nodes),
                       .node_keys = batch.node_keys(),
                       .parts = Segments(part_sizes, options.device),
                       .weights = Tensor::from(weights, {std::ssize(weights)}, options)};
  if (encoder == Encoder::kSat) graphs.structure.neighbourhoods = batch.edges(topology.neighbourhoods);
  if (encoder == Encoder::kEdge) graphs.edge_kinds = topology.edge_kinds[batch.stored_edges(topology.graphs)];
  if (data.readings().defined()) {  // Eq. 2
    const Index snapshot_of_node =
        Index(snapshots, data.snapshot_count(), options.device)[batch.graphs().index()];
    graphs.slots = topology.slots[nodes];
    const Tensor readings = gather(data.readings(), snapshot_of_node.paired_with(graphs.slots));
    graphs.features = concat({graphs.features, readings}, 1);
  }
  return graphs;
}

}  // namespace

void add_part(Shard& shard, Part part) {
  if (shard.empty() || shard.back().key != part.key) return shard.push_back(std::move(part));
  shard.back().requests.append_range(part.requests);
}

std::vector<Shard> shard_parts(std::vector<Part> parts, std::span<const Topology> topologies, Device device) {
  std::vector<int64_t> costs;
  for (const Part& part : parts) costs.push_back(cost_of(part, topologies));
  const int64_t total = std::ranges::fold_left(costs, int64_t{0}, std::plus());
  const int64_t count = shard_count(total, device);
  std::vector<Shard> shards(count);
  int64_t dealt = 0;
  for (size_t place = 0; place < parts.size(); dealt += costs[place++]) {
    add_part(shards[(dealt + costs[place] / 2) * count / total], std::move(parts[place]));
  }
  std::erase_if(shards, [](const Shard& shard) { return shard.empty(); });
  return shards;
}

Batch::Batch(const Shard& shard, const Dataset& data, std::span<const Topology> topologies,
             const Schema& schema, const Settings& settings) {
  const TensorOptions options = data.history().options();
  const auto kinds = graph_kinds(schema, settings);
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    graphs.push_back(graphs_of(shard, data, topologies[kind], kind, kinds[kind].second, settings.encoder));
  }
  std::vector<int32_t> api_rows;
  std::vector<int32_t> part_sizes;
  std::vector<int32_t> history_rows;
  std::vector<float> contexts;
  std::vector<float> times;
  std::vector<float> latencies;
  std::vector<float> path_rows;
  for (const Part& part : shard) {
    api_rows.push_back(embedding_row(part.api < schema.api_count() ? part.api : kUnknown));
    part_sizes.push_back(static_cast<int32_t>(part.requests.size()));
    for (const auto [request, blind] : part.requests) {
      const Dataset::Row& row = data.rows()[request];
      history_rows.push_back(blind ? static_cast<int32_t>(data.rows().size()) : request);
      contexts.append_range(row.context);
      if (blind) std::fill_n(contexts.end() - std::ssize(row.context), kTrafficInputs, 0.0F);
      times.push_back(row.hours);
      latencies.push_back(blind ? row.blind_target : row.target);
      const bool teaches = part.snapshot != Dataset::kNoMetrics && part.api == row.api;
      const Scale& usual = schema.api_or_all(row.api).log_latency;
      const Scale& own = blind ? usual : row.scale;
      path_rows.insert(path_rows.end(), {row.log_target, teaches ? 1 - row.context[kTrafficInputs] : 0,
                                         static_cast<float>(usual.spread / own.spread),
                                         static_cast<float>(own.standard(usual.centre))});
    }
  }
  apis = Index(api_rows, schema.api_count() + 1, options.device);
  parts = Segments(part_sizes, options.device);
  history = gather(data.history(), Index(history_rows, data.history().shape()[0], options.device));
  if (settings.history == HistoryKind::kScales) {
    context = Tensor::from(contexts, {parts.rows(), std::tuple_size_v<Context>}, options);
  }
  if (schema.uses_time) hours = Tensor::from(times, {parts.rows()}, options);
  targets = Tensor::from(latencies, {parts.rows(), 1}, options);
  if (settings.encoder == Encoder::kDag && !graphs.empty())
    for_paths = Tensor::from(path_rows, {parts.rows(), kPathColumns}, options);
}

}  // namespace tailgrad::pert
