#include "bench/problem.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "graph/read.h"

namespace tailgrad::bench {
namespace {

constexpr int64_t kMostNodes = 1 << 26;
constexpr int64_t kPowerLawDegree = 8;

std::vector<Graph> random_graphs(const Flags& flags) {
  require(int64_t{flags.graphs} * flags.most_spans * 4 <= kMostNodes,
          "{} graphs of up to {} spans are past the limit of {} nodes", flags.graphs, flags.most_spans,
          kMostNodes);
  Random random(flags.seed);
  std::vector<Graph> graphs(flags.graphs);
  for (Graph& graph : graphs) {
    const int64_t spans = flags.fewest_spans + random.below(flags.most_spans - flags.fewest_spans + 1);
    graph = random_pert_graph(static_cast<int32_t>(spans), random);
  }
  return graphs;
}

std::vector<Graph> recorded_graphs(const Flags& flags) {
  const Traces traces = read_traces(flags.traces);
  std::vector<Graph> graphs(std::min<size_t>(flags.graphs, traces.requests.size()));
  for (size_t i = 0; i < graphs.size(); ++i) {
    graphs[i] = pert_graph(traces.catalog.pert_variants[traces.requests[i].pert_variant]);
  }
  return graphs;
}

// Chung and Lu's model. The node of rank r is drawn with a weight of r^(-2/3), for an exponent of 2.5, and
// the ranks are shuffled so that hubs are not neighbours in memory.
EdgeList power_law_edges(int32_t nodes, uint64_t seed) {
  Random random(seed);
  std::vector<int32_t> node_of_rank(nodes);
  std::iota(node_of_rank.begin(), node_of_rank.end(), 0);
  random.shuffle(node_of_rank);
  const auto draw_ends = [&] {
    std::vector<int32_t> ends(kPowerLawDegree * nodes);
    for (int32_t& end : ends) {
      const double place = random.uniform();
      end = node_of_rank[static_cast<size_t>(place * place * place * nodes)];
    }
    return ends;
  };
  return {draw_ends(), draw_ends()};
}

// Two node numbers a line, apart by spaces or a comma. Further columns and lines that start with # are
// ignored.
EdgeList read_edges(const std::string& path) {
  std::string text = read_text_file(path);
  std::ranges::replace(text, ',', ' ');
  std::istringstream lines(text);
  EdgeList edges;
  std::istringstream fields;
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.starts_with('#') || line.find_first_not_of(" \t\r") == std::string::npos) continue;
    fields.clear();
    fields.str(line + ' ');
    for (auto* ends : {&edges.sources, &edges.targets}) {
      int32_t node = 0;
      require(fields >> node && std::isspace(fields.peek()) != 0 && node >= 0 && node < kMostNodes,
              "{}:{}: expected two node numbers from 0 to {}", path, number, kMostNodes - 1);
      ends->push_back(node);
    }
  }
  require(!edges.sources.empty(), "{}: the file has no edges", path);
  return edges;
}

EdgeList sorted_by_target(const EdgeList& edges, int32_t nodes) {
  Buckets by_target;
  by_target.fill(nodes, edges.targets.size(), [&](size_t edge) { return edges.targets[edge]; });
  EdgeList sorted;
  for (int32_t node = 0; node < nodes; ++node) {
    for (const int32_t edge : by_target[node]) sorted.sources.push_back(edges.sources[edge]);
    sorted.targets.resize(sorted.sources.size(), node);
  }
  return sorted;
}

}  // namespace

Problem::Problem(const Flags& flags) : flags(flags) {
  if (flags.power_law_nodes > 0) {
    sizes = {flags.power_law_nodes};
    edges = sorted_by_target(power_law_edges(sizes[0], flags.seed), sizes[0]);
  } else if (!flags.edge_file.empty()) {
    const EdgeList listed = read_edges(flags.edge_file);
    sizes = {1 + std::max(std::ranges::max(listed.sources), std::ranges::max(listed.targets))};
    edges = sorted_by_target(listed, sizes[0]);
  } else {
    graphs = flags.traces.empty() ? random_graphs(flags) : recorded_graphs(flags);
    int32_t first = 0;
    for (const Graph& graph : graphs) {
      for (const Graph::Edge& edge : graph.edges) {
        edges.sources.push_back(first + edge.from);
        edges.targets.push_back(first + edge.to);
      }
      first += sizes.emplace_back(static_cast<int32_t>(graph.nodes.size()));
    }
  }
  for (const int32_t size : sizes) {
    nodes += size;
    pairs += static_cast<double>(size) * size;
  }
}

}  // namespace tailgrad::bench
