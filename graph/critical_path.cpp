#include "graph/critical_path.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/history.h"

namespace tailgrad {

OwnTimes own_times_of(std::span<const Request> requests, size_t operations,
                      std::span<const double> log_slowdowns) {
  constexpr double kShortestOwnMs = 1e-3;
  constexpr double kCutOff = 0.99;
  std::vector<std::vector<double>> drawn(operations);
  std::vector<double> all;
  for (const Request& request : requests) {
    all.push_back(request.drawn_own_ms / (log_slowdowns.empty() ? 1 : std::exp(log_slowdowns[all.size()])));
    drawn[request.drawn_operation].push_back(all.back());
  }
  const double median = quantile(all, 0.5);
  OwnTimes own;
  for (std::vector<double>& times : drawn) {
    if (times.empty()) times = {median};
    const double longest = quantile(times, kCutOff);
    for (double& ms : times) ms = std::max(std::min(ms, longest), kShortestOwnMs);
    const auto count = static_cast<double>(times.size());
    const double mean = std::ranges::fold_left(times, 0.0, std::plus()) / count;
    double squares = mean * mean;  // As if from one more span, since a few say little of the spread.
    for (const double ms : times) squares += (ms - mean) * (ms - mean);
    own.means_ms.push_back(mean);
    own.deviations_ms.push_back(std::sqrt(squares / count));
  }
  return own;
}

std::vector<float> node_times_ms(const Graph& graph, std::span<const double> own_ms) {
  std::vector<bool> detached(graph.nodes.size());
  for (const auto& [from, to, kind] : graph.edges) {
    if (kind == EdgeKind::kWork || kind == EdgeKind::kCall) detached[to] = detached[from];
    if (kind == EdgeKind::kDetachedCall) detached[to] = true;
  }
  std::vector<float> times(graph.nodes.size());
  for (const auto& [place, node] : std::views::enumerate(graph.nodes)) {
    if (node.stage != Stage::kStart || detached[place]) continue;
    times[place] = static_cast<float>(own_ms[node.operation]);
  }
  return times;
}

std::vector<int32_t> critical_path(const Graph& graph, std::span<const double> own_ms) {
  const std::vector<float> durations = node_times_ms(graph, own_ms);
  std::vector<double> starts(durations.size());
  std::vector<int32_t> latest(durations.size());
  for (const auto& [from, to, kind] : graph.edges) {
    if (kind == EdgeKind::kDetachedReturn || starts[from] + durations[from] < starts[to]) continue;
    starts[to] = starts[from] + durations[from];
    latest[to] = from;
  }
  std::vector<int32_t> path = {static_cast<int32_t>(durations.size()) - 1};
  while (path.back() > 0) path.push_back(latest[path.back()]);
  std::ranges::reverse(path);
  return path;
}

}  // namespace tailgrad
