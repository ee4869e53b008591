#include "nn/pert_gnn/topology.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/threads.h"
#include "graph/structure.h"

namespace tailgrad::pert {
namespace {

constexpr int kDetachedColumn = kStageCount;
constexpr int kDepthColumn = kDetachedColumn + 1;
constexpr int kWalkColumn = kDepthColumn + 2;

EdgeList both_ways(const Graph& graph) {
  EdgeList list;
  for (const Graph::Edge& edge : graph.edges) {
    list.sources.insert(list.sources.end(), {edge.from, edge.to});
    list.targets.insert(list.targets.end(), {edge.to, edge.from});
  }
  return list;
}

EdgeList forwards(const Graph& graph) {
  EdgeList list;
  for (const Graph::Edge& edge : graph.edges) {
    list.sources.push_back(edge.from);
    list.targets.push_back(edge.to);
  }
  return list;
}

// For the DAG encoder: the rows of one API's variants, which start at `offsets`.
void write_path_features(const Mixture& mixture, std::span<const Graph> graphs, const Schema& schema,
                         std::span<const int32_t> offsets, float* features) {
  const auto service_of = [&](const Graph::Node& node) {
    return schema.catalog.operations[node.operation].service;
  };
  struct Use {
    double spans = 0, ms = 0;
  };
  double work_ms = 0;
  std::map<int32_t, Use> uses;  // By service, in a mean request.
  for (const auto [variant, probability] : std::views::zip(mixture.variants, mixture.probabilities)) {
    for (const auto [node, ms] :
         std::views::zip(graphs[variant].nodes, node_times_ms(graphs[variant], schema.own.means_ms))) {
      if (node.stage != Stage::kStart) continue;
      Use& use = uses[service_of(node)];
      use.spans += probability;
      use.ms += probability * ms;
      work_ms += probability * ms;
    }
  }
  const auto unit = static_cast<float>(kMeanWork / work_ms);
  for (const int32_t variant : mixture.variants) {
    const Graph& graph = graphs[variant];
    float* row = features + offsets[variant] * kPathFeatures;
    for (const auto [node, mean, deviation] :
         std::views::zip(graph.nodes, node_times_ms(graph, schema.own.means_ms),
                         node_times_ms(graph, schema.own.deviations_ms))) {
      *row++ = mean * unit;
      *row++ = deviation * unit;
      const Use& use = uses[service_of(node)];
      *row++ = node.stage == Stage::kStart
                   ? static_cast<float>(std::pow(1 - use.ms / work_ms, 4) / std::max(use.spans, 1.0))
                   : 0;
    }
  }
}

EdgeList within_hops(const Graph& graph, int hops) {
  const Buckets near = k_hop_neighbourhoods(graph, hops);
  EdgeList list{.sources = near.items};
  for (int32_t node = 0; node < std::ssize(graph.nodes); ++node) {
    list.targets.insert(list.targets.end(), near[node].size(), node);
  }
  return list;
}

// `rows` starts as zeros.
void write_node_features(const Graph& graph, const Settings& settings, float* rows) {
  const int64_t width = node_feature_count(settings);
  const std::vector<float> walks =
      settings.walk_steps > 0 ? random_walk_encoding(graph, settings.walk_steps) : std::vector<float>();
  for (int64_t place = 0; place < std::ssize(graph.nodes); ++place) {
    const Graph::Node& node = graph.nodes[place];
    float* row = rows + place * width;
    row[static_cast<int>(node.stage)] = 1;
    row[kDepthColumn] = std::log1p(static_cast<float>(node.min_depth)) / 4;
    row[kDepthColumn + 1] = std::log1p(static_cast<float>(node.max_depth)) / 4;
    std::copy_n(walks.begin() + place * settings.walk_steps, settings.walk_steps, row + kWalkColumn);
  }
  for (const Graph::Edge& edge : graph.edges) {
    if (edge.kind == EdgeKind::kDetachedCall) rows[edge.to * width + kDetachedColumn] = 1;
  }
}

}  // namespace

std::vector<int32_t> service_rows(const Catalog& catalog) {
  std::vector<int32_t> rows = {embedding_row(kUnknown)};
  for (const Catalog::Operation& operation : catalog.operations)
    rows.push_back(embedding_row(operation.service));
  return rows;
}

int64_t node_feature_count(const Settings& settings) {
  return settings.encoder == Encoder::kDag ? kPathFeatures : kWalkColumn + settings.walk_steps;
}

Topology::Topology(const Schema& schema, GraphKind kind, const Settings& settings, TensorOptions options)
    : kind(kind) {
  std::vector<CallTree> trees = schema.trees(kind);
  trees.push_back({{.operation = kUnknown}});
  for (const Schema::Api& api : schema.apis) mixtures.push_back(api.mixture(kind));
  mixtures.push_back({{static_cast<int32_t>(trees.size()) - 1}, {1}});
  for (const Mixture& mixture : mixtures) {
    sample_sizes.push_back(
        affordable_variants(kind, mixture, trees, settings.exact_nodes, settings.training_nodes));
  }

  std::vector<int32_t> sizes;
  for (const CallTree& tree : trees) sizes.push_back(checked_count(node_count(kind, tree), "nodes"));
  const std::vector<int32_t> offsets = offsets_of(sizes, "nodes");
  const int64_t width = node_feature_count(settings);
  const bool sat = settings.encoder == Encoder::kSat;
  const bool dag = settings.encoder == Encoder::kDag;
  std::vector<Graph> built(trees.size());
  std::vector<EdgeList> edges(trees.size());
  std::vector<EdgeList> near(trees.size());
  std::vector<float> features(offsets.back() * width);
  parallel_for(std::ssize(trees), 256, [&](int64_t begin, int64_t end) {
    for (int64_t tree = begin; tree < end; ++tree) {
      built[tree] = kind == GraphKind::kPert ? pert_graph(trees[tree]) : span_graph(trees[tree]);
      edges[tree] = dag ? forwards(built[tree]) : both_ways(built[tree]);
      if (sat) near[tree] = within_hops(built[tree], settings.hops);
      if (!dag) write_node_features(built[tree], settings, &features[offsets[tree] * width]);
    }
  });
  for (int32_t api = 0; dag && api < schema.api_count(); ++api) {
    write_path_features(mixtures[api], built, schema, offsets, features.data());
  }

  std::vector<int32_t> slot_of_service(schema.catalog.services.size());
  for (int32_t slot = 1; const auto& measured : schema.measured) slot_of_service[measured.service] = slot++;
  std::vector<int32_t> node_operations;
  std::vector<int32_t> node_slots;
  std::vector<int32_t> kinds;
  for (const Graph& graph : built) {
    for (const Graph::Node& node : graph.nodes) {
      node_operations.push_back(embedding_row(node.operation));
      node_slots.push_back(node.operation == kUnknown
                               ? 0
                               : slot_of_service[schema.catalog.operations[node.operation].service]);
    }
    for (const Graph::Edge& edge : graph.edges) {
      kinds.insert(kinds.end(), {static_cast<int>(edge.kind), static_cast<int>(edge.kind) + kEdgeKindCount});
    }
  }

  const Device device = options.device;
  graphs = GraphSet(sizes, edges, device);
  if (sat) neighbourhoods = GraphSet(sizes, near, device);
  if (settings.encoder == Encoder::kEdge) edge_kinds = Index(kinds, kDirectedEdgeKinds, device);
  node_features = Tensor::from(features, {offsets.back(), width}, options);
  operations = Index(node_operations, std::ssize(schema.catalog.operations) + 1, device);
  slots = Index(node_slots, std::ssize(schema.measured) + 1, device);
}

Mixture Topology::sample(int32_t api, uint64_t key) const {
  return sample_mixture(mixtures[api], sample_sizes[api], Random(key).uniform());
}

std::vector<Topology> topologies_of(const Schema& schema, const Settings& settings, TensorOptions options) {
  std::vector<Topology> topologies;
  for (const auto& [kind, weight] : graph_kinds(schema, settings))
    topologies.emplace_back(schema, kind, settings, options);
  return topologies;
}

}  // namespace tailgrad::pert
