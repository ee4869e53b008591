#include "bench/work.h"
#include "graph/structure.h"
#include "nn/graph_layers.h"

namespace tailgrad::bench {
namespace {

// The formulas' letters. Values and indices take 4 bytes each.
struct Sizes {
  explicit Sizes(const Problem& problem)
      : n(static_cast<double>(problem.nodes)),
        e(static_cast<double>(problem.edge_count())),
        w(problem.flags.width),
        h(problem.flags.heads) {}
  double n, e, w, h;
};

Tensor node_features(Work& work, const std::string& name) {
  return work.variable(name, {work.problem.nodes, work.problem.flags.width});
}

void prepare_message_passing(Work& work) {
  work.differentiate(
      [x = node_features(work, "x"), edges = work.edges()] { return message_passing(x, edges); });
  const auto [n, e, w, h] = Sizes(work.problem);
  work.bytes = 4 * (4 * n * w + 2 * (n + e));
  work.flops = 2 * e * w;
  work.formulas = "4 (4 nodes width + 2 (nodes + edges)) bytes, 2 edges width FLOP";
}

void prepare_segment_softmax(Work& work) {
  const Tensor logits = work.variable("logits", {work.problem.edge_count(), work.problem.flags.heads}, 3);
  work.differentiate([logits, edges = work.edges()] { return segment_softmax(logits, edges); });
  const auto [n, e, w, h] = Sizes(work.problem);
  work.bytes = 4 * (5 * e * h + 2 * (n + e));
  work.formulas = "4 (5 edges heads + 2 (nodes + edges)) bytes";
}

template <class Graphs, class Attend>
void differentiate_attention(Work& work, const Graphs& graphs, Attend attend) {
  work.differentiate([=, q = node_features(work, "q"), k = node_features(work, "k"),
                      v = node_features(work, "v"),
                      heads = work.problem.flags.heads] { return attend(q, k, v, graphs, heads); });
}

void prepare_edge_attention(Work& work) {
  differentiate_attention(work, work.edges(), [](const auto&... all) { return edge_attention(all...); });
  const auto [n, e, w, h] = Sizes(work.problem);
  work.bytes = 4 * (11 * n * w + 3 * (n + e));
  work.flops = 14 * e * w;
  work.formulas = "4 (11 nodes width + 3 (nodes + edges)) bytes, 14 edges width FLOP";
}

void prepare_graph_attention(Work& work) {
  differentiate_attention(work, work.graphs(), graph_attention);
  const auto [n, e, w, h] = Sizes(work.problem);
  work.bytes = 4 * 11 * n * w;
  work.flops = 14 * work.problem.pairs * w;
  work.formulas = "44 nodes width bytes, 14 pairs width FLOP";
}

EdgeList two_hop_neighbourhoods(const Problem& problem) {
  EdgeList edges;
  int32_t first = 0;
  for (const Graph& graph : problem.graphs) {
    const Buckets near = k_hop_neighbourhoods(graph, 2);
    const auto size = static_cast<int32_t>(graph.nodes.size());
    for (int32_t node = 0; node < size; ++node) {
      for (const int32_t other : near[node]) edges.sources.push_back(first + other);
      edges.targets.resize(edges.sources.size(), first + node);
    }
    first += size;
  }
  return edges;
}

void prepare_sat_layer(Work& work) {
  const Problem& problem = work.problem;
  const Parameters parameters(problem.flags.seed, {.device = work.device});
  const SatLayer layer(parameters, problem.flags.width, problem.flags.heads);
  work.variables(parameters);
  const EdgeList near = two_hop_neighbourhoods(problem);
  work.give("near_sources", near.sources);
  work.give("near_targets", near.targets);
  const SatGraphs batch{work.edges(), {near, problem.nodes, work.device}, work.graphs()};
  work.differentiate([=, x = node_features(work, "x")] { return layer(x, batch); });
  const auto [n, e, w, h] = Sizes(problem);
  work.flops = 60 * n * w * w + 14 * problem.pairs * w;
  work.bytes = 4 * 5 * n * w;
  work.formulas = "20 nodes width bytes, 60 nodes width^2 + 14 pairs width FLOP";
}

constexpr RowOptions kSparse{.sparse = true, .has_halves = true};
const Row kMessagePassing("message_passing", prepare_message_passing, kSparse);
const Row kSegmentSoftmax("segment_softmax", prepare_segment_softmax, kSparse);
const Row kEdgeAttention("edge_attention", prepare_edge_attention, kSparse);
const Row kGraphAttention("graph_attention", prepare_graph_attention, {.has_halves = true});
const Row kSatLayer("sat_layer", prepare_sat_layer, {.has_halves = true});

}  // namespace
}  // namespace tailgrad::bench
