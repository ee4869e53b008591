#include "nn/pert_gnn/topology.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/threads.h"
#include "graph/numbering.h"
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

// A PERT graph without the nodes that only pass a time on.
struct PathGraph {
  static constexpr int32_t kJoin = -1;

  EdgeList edges;
  std::vector<int32_t> spans;  // For each node, 2 * its operation + 1 if the root does not wait for it.
};

PathGraph path_graph(const CallTree& tree, const Schema& schema) {
  const Graph graph = pert_graph(tree);
  if (tree[0].operation == kUnknown) return {.spans = {PathGraph::kJoin}};
  const std::vector<float> times = node_times_ms(graph, schema.own.means_ms);
  PathGraph paths;
  std::vector<int32_t> stand_ins;
  auto edge = graph.edges.begin();
  for (const auto& [place, node] : std::views::enumerate(graph.nodes)) {
    const auto first = edge;
    while (edge != graph.edges.end() && edge->to == place) ++edge;
    if (node.stage != Stage::kStart && edge - first == 1) {
      stand_ins.push_back(stand_ins[first->from]);
      continue;
    }
    stand_ins.push_back(static_cast<int32_t>(paths.spans.size()));
    paths.spans.push_back(node.stage == Stage::kStart ? 2 * node.operation + (times[place] == 0 ? 1 : 0)
                                                      : PathGraph::kJoin);
    for (const Graph::Edge& incoming : std::span(first, edge)) {
      paths.edges.sources.push_back(stand_ins[incoming.from]);
      paths.edges.targets.push_back(stand_ins.back());
    }
  }
  return paths;
}

// What goes to the device for each row.
struct StoredRows {
  std::vector<float> features;
  std::vector<int32_t> operations;
};

// Adds the rows of one API, and points its variants' nodes to them.
void add_path_rows(const Mixture& mixture, std::span<const PathGraph> graphs, const Schema& schema,
                   Topology& topology, StoredRows& rows) {
  Numbering numbers;
  std::vector<std::pair<int32_t, double>> counts;  // Of each kind of span, in a mean request.
  for (const auto [variant, probability] : std::views::zip(mixture.variants, mixture.probabilities)) {
    for (const auto [node, span] : std::views::enumerate(graphs[variant].spans)) {
      if (span == PathGraph::kJoin) continue;
      const auto [number, is_new] = numbers.add(scramble(span));
      if (is_new) counts.emplace_back(span, 0);
      counts[number].second += probability;
      topology.row_of_node[topology.graphs.first_nodes()[variant] + node] = 1 + number;
    }
  }
  const auto waited = [](int32_t span, const std::vector<double>& ms) {
    return span % 2 == 0 ? ms[span / 2] : 0;
  };
  struct Use {
    double spans = 0, ms = 0;
  };
  std::map<int32_t, Use> uses;  // By service.
  double work_ms = 0;
  for (const auto [span, count] : counts) {
    Use& use = uses[schema.catalog.operations[span / 2].service];
    use.spans += count;
    use.ms += count * waited(span, schema.own.means_ms);
    work_ms += count * waited(span, schema.own.means_ms);
  }
  for (const auto [span, count] : counts) {
    const Use& use = uses[schema.catalog.operations[span / 2].service];
    rows.operations.push_back(span / 2);
    for (const double feature : {waited(span, schema.own.means_ms) * kMeanWork / work_ms,
                                 waited(span, schema.own.deviations_ms) * kMeanWork / work_ms,
                                 std::pow(1 - use.ms / work_ms, 4) / std::max(use.spans, 1.0)}) {
      rows.features.push_back(static_cast<float>(feature));
    }
  }
}

StoredRows build_paths(std::span<const CallTree> trees, const Schema& schema, Device device,
                       Topology& topology) {
  std::vector<PathGraph> built(trees.size());
  parallel_for(std::ssize(trees), 256, [&](int64_t begin, int64_t end) {
    for (int64_t tree = begin; tree < end; ++tree) built[tree] = path_graph(trees[tree], schema);
  });
  std::vector<int32_t> sizes;
  std::vector<EdgeList> edges;
  for (PathGraph& graph : built) {
    sizes.push_back(checked_count(std::ssize(graph.spans), "nodes"));
    edges.push_back(std::move(graph.edges));
  }
  topology.graphs = GraphSet(sizes, edges, device);
  topology.row_of_node.resize(topology.graphs.first_nodes().back());
  StoredRows rows{std::vector<float>(kPathFeatures), {kUnknown}};
  for (const Mixture& mixture : topology.mixtures) {
    topology.first_rows.push_back(static_cast<int32_t>(rows.operations.size()));
    add_path_rows(mixture, built, schema, topology, rows);
  }
  topology.first_rows.push_back(static_cast<int32_t>(rows.operations.size()));
  return rows;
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

std::vector<uint64_t> hashes_of(const StoredRows& rows, int64_t width) {
  std::vector<uint64_t> hashes;
  for (const auto [operation, features] :
       std::views::zip(rows.operations, rows.features | std::views::chunk(width))) {
    const std::string_view bytes(reinterpret_cast<const char*>(features.data()), width * sizeof(float));
    hashes.push_back(hash_text(bytes, scramble(operation)));
  }
  return hashes;
}

StoredRows build_graphs(std::span<const CallTree> trees, const Settings& settings, Device device,
                        Topology& topology) {
  std::vector<int32_t> sizes;
  for (const CallTree& tree : trees) sizes.push_back(checked_count(node_count(topology.kind, tree), "nodes"));
  const std::vector<int32_t> offsets = offsets_of(sizes, "nodes");
  const int64_t width = node_feature_count(settings);
  const bool sat = settings.encoder == Encoder::kSat;
  std::vector<Graph> built(trees.size());
  std::vector<EdgeList> edges(trees.size());
  std::vector<EdgeList> near(trees.size());
  StoredRows rows{std::vector<float>(offsets.back() * width)};
  parallel_for(std::ssize(trees), 256, [&](int64_t begin, int64_t end) {
    for (int64_t tree = begin; tree < end; ++tree) {
      built[tree] = topology.kind == GraphKind::kPert ? pert_graph(trees[tree]) : span_graph(trees[tree]);
      edges[tree] = both_ways(built[tree]);
      if (sat) near[tree] = within_hops(built[tree], settings.hops);
      write_node_features(built[tree], settings, &rows.features[offsets[tree] * width]);
    }
  });
  std::vector<int32_t> kinds;
  for (const Graph& graph : built) {
    for (const Graph::Node& node : graph.nodes) rows.operations.push_back(node.operation);
    for (const Graph::Edge& edge : graph.edges) {
      kinds.insert(kinds.end(), {static_cast<int>(edge.kind), static_cast<int>(edge.kind) + kEdgeKindCount});
    }
  }
  topology.graphs = GraphSet(sizes, edges, device);
  if (sat) {
    topology.neighbourhoods = GraphSet(sizes, near, device);
  } else {
    topology.edge_kinds = Index(kinds, kDirectedEdgeKinds, device);
    if (device == Device::cpu && settings.dropout == 0)
      topology.lookalikes.emplace(topology.graphs, topology.edge_kinds, hashes_of(rows, width),
                                  settings.layers);
  }
  return rows;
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
  const int nodes = settings.encoder == Encoder::kDag ? settings.exact_nodes : settings.training_nodes;
  for (const Mixture& mixture : mixtures) {
    sample_sizes.push_back(affordable_variants(kind, mixture, trees, settings.exact_nodes, nodes));
  }

  const Device device = options.device;
  StoredRows rows = settings.encoder == Encoder::kDag ? build_paths(trees, schema, device, *this)
                                                      : build_graphs(trees, settings, device, *this);
  std::vector<int32_t> slot_of_service(schema.catalog.services.size());
  for (int32_t slot = 1; const auto& measured : schema.measured) slot_of_service[measured.service] = slot++;
  std::vector<int32_t> row_slots;
  for (int32_t& operation : rows.operations) {
    row_slots.push_back(
        operation == kUnknown ? 0 : slot_of_service[schema.catalog.operations[operation].service]);
    operation = embedding_row(operation);
  }
  node_features = Tensor::from(rows.features, {std::ssize(row_slots), node_feature_count(settings)}, options);
  operations = Index(rows.operations, std::ssize(schema.catalog.operations) + 1, device);
  slots = Index(row_slots, std::ssize(schema.measured) + 1, device);
}

Mixture Topology::sample(int32_t api, uint64_t key) const {
  return sample_mixture(mixtures[api], sample_sizes[api], Random(key).uniform());
}

int64_t Topology::nodes_of(const Mixture& mixture) const {
  int64_t nodes = 0;
  for (const int32_t variant : mixture.variants) nodes += graphs.size(variant);
  return nodes;
}

std::vector<Topology> topologies_of(const Schema& schema, const Settings& settings, TensorOptions options) {
  std::vector<Topology> topologies;
  for (const auto& [kind, weight] : graph_kinds(schema, settings))
    topologies.emplace_back(schema, kind, settings, options);
  return topologies;
}

}  // namespace tailgrad::pert
