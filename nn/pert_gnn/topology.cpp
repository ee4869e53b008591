#include "nn/pert_gnn/topology.h"

#include <algorithm>
#include <cmath>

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

int64_t node_feature_count(const Settings& settings) { return kWalkColumn + settings.walk_steps; }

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
  std::vector<Graph> built(trees.size());
  std::vector<EdgeList> edges(trees.size());
  std::vector<EdgeList> near(trees.size());
  std::vector<float> features(offsets.back() * width);
  parallel_for(std::ssize(trees), 256, [&](int64_t begin, int64_t end) {
    for (int64_t tree = begin; tree < end; ++tree) {
      built[tree] = kind == GraphKind::kPert ? pert_graph(trees[tree]) : span_graph(trees[tree]);
      edges[tree] = both_ways(built[tree]);
      if (sat) near[tree] = within_hops(built[tree], settings.hops);
      write_node_features(built[tree], settings, &features[offsets[tree] * width]);
    }
  });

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
  if (sat) {
    neighbourhoods = GraphSet(sizes, near, device);
  } else {
    edge_kinds = Index(kinds, kDirectedEdgeKinds, device);
  }
  node_features = Tensor::from(features, {offsets.back(), width}, options);
  operations = Index(node_operations, std::ssize(schema.catalog.operations) + 1, device);
  slots = Index(node_slots, std::ssize(schema.measured) + 1, device);
}

Mixture Topology::sample(int32_t api, uint64_t key) const {
  return sample_mixture(mixtures[api], sample_sizes[api], Random(key).uniform());
}

std::vector<Topology> topologies_of(const Schema& schema, const Settings& settings, TensorOptions options) {
  std::vector<Topology> topologies;
  for (const auto& [kind, weight] : graph_kinds(settings))
    topologies.emplace_back(schema, kind, settings, options);
  return topologies;
}

}  // namespace tailgrad::pert
