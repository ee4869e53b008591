#include "graph/graphs.h"

#include <algorithm>

namespace tailgrad {
namespace {

int32_t add_node(Graph& graph, int32_t operation, Stage stage) {
  graph.nodes.push_back({operation, stage, 0, 0});
  return static_cast<int32_t>(graph.nodes.size()) - 1;
}

// `from` has all its incoming edges already, so its depths are final.
void add_edge(Graph& graph, int32_t from, int32_t to, EdgeKind kind) {
  const Graph::Node& before = graph.nodes[from];
  Graph::Node& node = graph.nodes[to];
  const bool first = node.max_depth == 0;
  node.min_depth = first ? before.min_depth + 1 : std::min(node.min_depth, before.min_depth + 1);
  node.max_depth = std::max(node.max_depth, before.max_depth + 1);
  graph.edges.push_back({from, to, kind});
}

EdgeKind call_kind(const Call& call) { return call.detached ? EdgeKind::kDetachedCall : EdgeKind::kCall; }
EdgeKind return_kind(const Call& call) {
  return call.detached ? EdgeKind::kDetachedReturn : EdgeKind::kReturn;
}

}  // namespace

Graph span_graph(const CallTree& tree) {
  Graph graph;
  for (const Call& call : tree) {
    const int32_t node = add_node(graph, call.operation, Stage::kStart);
    if (call.parent >= 0) add_edge(graph, call.parent, node, call_kind(call));
  }
  return graph;
}

// Adds a callee's stages straight after the stage that sends the call, which is a topological order.
Graph pert_graph(const CallTree& tree) {
  // Span s owns events [2 offsets[s], 2 offsets[s + 1]). Each names the call that is sent or returns.
  const std::vector<int32_t> offsets = children_of(tree).offsets;
  std::vector<int32_t> events(2 * (tree.size() - 1));
  for (int32_t call = 1; call < std::ssize(tree); ++call) {
    const int32_t first = 2 * offsets[tree[call].parent];
    events[first + tree[call].sent] = events[first + tree[call].returned] = call;
  }

  Graph graph;
  std::vector<int32_t> latest_stage(tree.size());
  std::vector<int32_t> events_done(tree.size());
  const auto add_stage = [&](int32_t span, Stage stage) {
    const int32_t node = add_node(graph, tree[span].operation, stage);
    if (stage != Stage::kStart) add_edge(graph, latest_stage[span], node, EdgeKind::kWork);  // Line 6.
    return latest_stage[span] = node;
  };

  add_stage(0, Stage::kStart);
  for (int32_t span = 0; span >= 0;) {
    const int32_t event = events_done[span]++;
    if (event == 2 * (offsets[span + 1] - offsets[span])) {
      add_stage(span, Stage::kEnd);
      span = tree[span].parent;
    } else if (const int32_t callee = events[2 * offsets[span] + event]; event == tree[callee].sent) {
      const int32_t send = add_stage(span, Stage::kSend);
      add_edge(graph, send, add_stage(callee, Stage::kStart), call_kind(tree[callee]));  // Line 16.
      span = callee;
    } else {
      const int32_t receive = add_stage(span, Stage::kReceive);
      add_edge(graph, latest_stage[callee], receive, return_kind(tree[callee]));  // Line 20.
    }
  }
  return graph;
}

Graph random_pert_graph(int32_t spans, Random& random) { return pert_graph(random_call_tree(spans, random)); }

}  // namespace tailgrad
