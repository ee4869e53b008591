#include "graph/structure.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace tailgrad {
namespace {

Buckets neighbours_of(const Graph& graph) {
  // Item 2e is edge e seen from its tail, and item 2e + 1 from its head.
  const auto end_of = [&](size_t item) {
    return item % 2 == 0 ? graph.edges[item / 2].from : graph.edges[item / 2].to;
  };
  Buckets neighbours;
  neighbours.fill(graph.nodes.size(), 2 * graph.edges.size(), end_of);
  for (int32_t& item : neighbours.items) item = end_of(item ^ 1);
  return neighbours;
}

// The nodes around a centre, widened one hop at a time.
class Ball {
 public:
  explicit Ball(const Buckets& neighbours)
      : neighbours_(neighbours), centre_of_(neighbours.offsets.size(), -1) {}

  void start(int32_t centre) {
    nodes_.assign(1, centre);
    centre_of_[centre] = centre;
    rim_ = 0;
  }

  void widen() {
    for (const size_t end = nodes_.size(); rim_ < end; ++rim_) {
      for (const int32_t next : neighbours_[nodes_[rim_]]) {
        if (std::exchange(centre_of_[next], nodes_[0]) != nodes_[0]) nodes_.push_back(next);
      }
    }
  }

  const std::vector<int32_t>& nodes() const { return nodes_; }

 private:
  const Buckets& neighbours_;
  std::vector<int32_t> centre_of_;
  std::vector<int32_t> nodes_;
  size_t rim_ = 0;
};

}  // namespace

Buckets k_hop_neighbourhoods(const Graph& graph, int hops) {
  const Buckets neighbours = neighbours_of(graph);
  Ball ball(neighbours);
  Buckets result{.offsets = {0}};
  for (int32_t node = 0; node < std::ssize(graph.nodes); ++node) {
    ball.start(node);
    for (int hop = 0; hop < hops; ++hop) ball.widen();
    require(result.items.size() + ball.nodes().size() <= std::numeric_limits<int32_t>::max(),
            "the {}-hop neighbourhoods of a graph of {} nodes are too large", hops, graph.nodes.size());
    result.items.insert(result.items.end(), ball.nodes().begin(), ball.nodes().end());
    std::sort(result.items.begin() + result.offsets.back(), result.items.end());
    result.offsets.push_back(static_cast<int32_t>(result.items.size()));
  }
  return result;
}

// The walk is reversible, so P^(a+b)[v][v] is the sum over u of P^a[v][u] P^b[v][u] degree(v) / degree(u).
// Walking half the steps is enough.
std::vector<float> random_walk_encoding(const Graph& graph, int steps) {
  std::vector<float> encoding(graph.nodes.size() * steps);
  if (graph.edges.empty()) return encoding;
  const Buckets neighbours = neighbours_of(graph);
  const auto degree = [&](int32_t node) { return static_cast<double>(neighbours[node].size()); };
  Ball ball(neighbours);
  std::vector<double> now(graph.nodes.size());
  std::vector<double> next(graph.nodes.size());
  for (int32_t node = 0; node < std::ssize(graph.nodes); ++node) {
    float* row = encoding.data() + static_cast<size_t>(node) * steps;
    ball.start(node);
    now[node] = 1;
    for (int step = 0; step < steps; step += 2) {
      for (const int32_t from : ball.nodes()) {
        for (const int32_t to : neighbours[from]) next[to] += now[from] / degree(from);
      }
      ball.widen();
      double odd = 0;
      double even = 0;
      for (const int32_t other : ball.nodes()) {
        odd += now[other] * next[other] / degree(other);
        even += next[other] * next[other] / degree(other);
        now[other] = std::exchange(next[other], 0);
      }
      row[step] = static_cast<float>(odd * degree(node));
      if (step + 1 < steps) row[step + 1] = static_cast<float>(even * degree(node));
    }
    for (const int32_t other : ball.nodes()) now[other] = 0;
  }
  return encoding;
}

}  // namespace tailgrad
