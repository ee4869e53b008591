#include "nn/pert_gnn/batch.h"

#include <algorithm>
#include <ranges>

#include "base/threads.h"

namespace tailgrad::pert {
namespace {

// Costs are in nodes. A request's history and head cost about as much as a few of them.
constexpr int64_t kRequestCost = 4;
constexpr int64_t kPathNodesPerCost = 8;  // The DAG encoder does little at a node.
constexpr int64_t kCpuShardCost = 2000;
constexpr int64_t kSmallestShardCost = 200;
constexpr int64_t kGpuShardCost = 400'000;

int64_t cost_of(const Part& part, std::span<const Topology> topologies) {
  int64_t cost = kRequestCost * std::ssize(part.requests);
  for (const auto& [topology, mixture] : std::views::zip(topologies, part.mixtures)) {
    const int64_t nodes = topology.nodes_of(mixture);
    cost += topology.row_of_node.empty() ? nodes : nodes / kPathNodesPerCost;
  }
  return cost;
}

// Calls take(run, part) to deal the parts, in order, to runs of about equal cost.
void deal_parts(std::vector<Part>& parts, std::span<const Topology> topologies,
                FunctionRef<int64_t(int64_t cost)> count_runs, FunctionRef<void(int64_t, Part&)> take) {
  std::vector<int64_t> costs;
  for (const Part& part : parts) costs.push_back(cost_of(part, topologies));
  const int64_t total = std::ranges::fold_left(costs, int64_t{0}, std::plus());
  const int64_t count = count_runs(total);
  int64_t dealt = 0;
  for (size_t place = 0; place < parts.size(); dealt += costs[place++])
    take((dealt + costs[place] / 2) * count / total, parts[place]);
}

int64_t shard_count(int64_t cost, Device device) {
  if (device == Device::cuda) return (cost + kGpuShardCost - 1) / kGpuShardCost;
  const int64_t threads = part_count(cost, kSmallestShardCost);
  return threads * ((cost + threads * kCpuShardCost - 1) / (threads * kCpuShardCost));
}

// The rows of a batch: their numbers in the topology, and the snapshot of each.
struct ChosenRows {
  Index stored, snapshots;
};

// The spans of one kind in all of a part's variants take the same time, which is worked out once.
ChosenRows choose_path_rows(const Shard& shard, const Dataset& data, const Topology& topology,
                            Batch::Graphs& graphs) {
  const TensorOptions options = topology.node_features.options();
  std::vector<int32_t> stored;
  std::vector<int32_t> snapshots;
  std::vector<int32_t> row_of_node(graphs.structure.graphs.rows());
  std::vector<int32_t> sinks;
  std::vector<int32_t> part_sizes;
  std::vector<double> counts;
  std::vector<int32_t> places;  // In the batch, of the rows of one API.
  int32_t* next = row_of_node.data();
  for (const auto side_by_side : shard | std::views::chunk(graphs.columns)) {
    const size_t first = counts.size();
    const int32_t first_row = topology.first_rows[side_by_side[0].api];
    places.assign(topology.first_rows[side_by_side[0].api + 1] - first_row + 1, -1);
    const auto& [variants, probabilities] = side_by_side[0].mixtures[0];
    for (const auto [variant, probability] : std::views::zip(variants, probabilities)) {
      for (const int32_t own_row : topology.rows_of(variant)) {
        int32_t& place = places[own_row];
        if (place < 0) [[unlikely]] {
          place = static_cast<int32_t>(counts.size());
          counts.push_back(0);
          for (const Part& part : side_by_side) {
            stored.push_back(own_row == 0 ? 0 : first_row + own_row - 1);
            snapshots.push_back(part.snapshot);
          }
        }
        *next++ = place;
        counts[place] += probability;
      }
      sinks.push_back(static_cast<int32_t>(next - row_of_node.data()) - 1);
    }
    part_sizes.push_back(static_cast<int32_t>(counts.size() - first));
  }
  graphs.rows = Segments(part_sizes, options.device);
  graphs.row_of_node = Index(row_of_node, std::ssize(counts), options.device);
  graphs.sinks = Index(sinks, std::ssize(row_of_node), options.device);
  graphs.row_counts = Tensor::from(counts, {std::ssize(counts)}, options);
  return {Index(stored, topology.operations.size(), options.device),
          Index(snapshots, data.snapshot_count(), options.device)};
}

Index snapshots_of(const Shard& shard, const Dataset& data, const Segments& rows) {
  const std::vector snapshots(std::from_range, shard | std::views::transform(&Part::snapshot));
  return Index(snapshots, data.snapshot_count(), rows.device())[rows.index()];
}

ChosenRows choose_merged_rows(const Shard& shard, const Dataset& data, const Topology& topology, size_t kind,
                              double kind_weight, Batch::Graphs& graphs) {
  std::vector<const Mixture*> mixtures;
  for (const Part& part : shard) mixtures.push_back(&part.mixtures[kind]);
  auto [inputs, outputs, layers, weights] = topology.lookalikes->merge(mixtures);
  for (double& weight : weights) weight *= kind_weight;
  graphs = {.layers = std::move(layers),
            .merged = true,
            .rows = Segments(inputs.sizes),
            .parts = Segments(outputs.sizes),
            .weights = Tensor::from(weights, {std::ssize(weights)}, topology.node_features.options())};
  return {Index(inputs.nodes, topology.operations.size()), snapshots_of(shard, data, graphs.rows)};
}

ChosenRows choose_whole_graphs(const Shard& shard, const Dataset& data, const Topology& topology, size_t kind,
                               double kind_weight, const Settings& settings, Batch::Graphs& graphs) {
  const TensorOptions options = topology.node_features.options();
  const Encoder encoder = settings.encoder;
  const bool drops = encoder != Encoder::kDag && settings.dropout > 0;
  const int64_t columns = shard.back().mixtures.empty() ? std::ssize(shard) : 1;
  std::vector<int32_t> variants;
  std::vector<int32_t> part_sizes;
  std::vector<uint64_t> keys;
  std::vector<double> weights;
  for (const Part& part : shard | std::views::stride(columns)) {
    const Mixture& mixture = part.mixtures[kind];
    part_sizes.push_back(static_cast<int32_t>(mixture.variants.size()));
    for (size_t place = 0; place < mixture.variants.size(); ++place) {
      variants.push_back(mixture.variants[place]);
      if (drops) keys.push_back(mix_keys(part.key, kind, place));
      weights.push_back(kind_weight * mixture.probabilities[place]);
    }
  }
  const GraphBatch batch(topology.graphs, variants);
  graphs = {.structure = {.edges = batch.edges(topology.graphs), .graphs = batch.graphs()},
            .node_keys = drops ? batch.node_keys(keys) : RowKeys(),
            .parts = Segments(part_sizes, options.device),
            .weights = Tensor::from(weights, {std::ssize(weights)}, options),
            .columns = columns};
  if (encoder == Encoder::kDag) return choose_path_rows(shard, data, topology, graphs);
  if (encoder == Encoder::kSat) {
    graphs.structure.neighbourhoods = batch.edges(topology.neighbourhoods);
  } else {
    graphs.layers.assign(settings.layers,
                         {graphs.structure.edges, topology.edge_kinds[batch.stored_edges(topology.graphs)]});
  }
  std::vector<int32_t> node_counts;
  for (const Part& part : shard)
    node_counts.push_back(static_cast<int32_t>(topology.nodes_of(part.mixtures[kind])));
  graphs.rows = Segments(node_counts, options.device);
  return {batch.stored_nodes(), snapshots_of(shard, data, graphs.rows)};
}

Batch::Graphs graphs_of(const Shard& shard, const Dataset& data, const Topology& topology, size_t kind,
                        double kind_weight, const Settings& settings) {
  Batch::Graphs graphs;
  const auto [rows, snapshots] =
      topology.lookalikes ? choose_merged_rows(shard, data, topology, kind, kind_weight, graphs)
                          : choose_whole_graphs(shard, data, topology, kind, kind_weight, settings, graphs);
  graphs.operations = topology.operations[rows];
  graphs.features = gather(topology.node_features, rows);
  if (data.readings().defined()) {  // Eq. 2
    graphs.slots = topology.slots[rows];
    graphs.features =
        concat({graphs.features, gather(data.readings(), snapshots.paired_with(graphs.slots))}, 1);
  }
  return graphs;
}

}  // namespace

void add_part(Shard& shard, Part part) {
  if (shard.empty() || shard.back().key != part.key) return shard.push_back(std::move(part));
  shard.back().requests.append_range(part.requests);
}

std::vector<Shard> shard_parts(std::vector<Part> parts, std::span<const Topology> topologies, Device device) {
  std::vector<Shard> shards;
  const auto count_runs = [&](int64_t cost) {
    shards.resize(shard_count(cost, device));
    return std::ssize(shards);
  };
  deal_parts(parts, topologies, count_runs,
             [&](int64_t run, Part& part) { add_part(shards[run], std::move(part)); });
  std::erase_if(shards, [](const Shard& shard) { return shard.empty(); });
  return shards;
}

std::vector<Part> parts_of_rank(std::vector<Part> parts, std::span<const Topology> topologies,
                                const Ranks& ranks) {
  if (ranks.count() == 1) return parts;
  std::vector<Part> own;
  const auto take = [&](int64_t run, Part& part) {
    if (run == ranks.own()) own.push_back(std::move(part));
  };
  deal_parts(parts, topologies, [&](int64_t /*cost*/) { return ranks.count(); }, take);
  return own;
}

Batch::Batch(const Shard& shard, const Dataset& data, std::span<const Topology> topologies,
             const Schema& schema, const Settings& settings) {
  const TensorOptions options = data.history().options();
  const auto kinds = graph_kinds(schema, settings);
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    graphs.push_back(graphs_of(shard, data, topologies[kind], kind, kinds[kind].second, settings));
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
