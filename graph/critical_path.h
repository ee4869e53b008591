#pragma once

#include "graph/graphs.h"
#include "graph/traces.h"

// Where a request's time goes. A span's own time is that in which it waits for no call.
namespace tailgrad {

// By operation.
struct OwnTimes {
  std::vector<double> means_ms, deviations_ms;
};

// From the span that was drawn of each request. The slowest hundredth count as no slower than the rest's
// slowest, so that an outage does not pass for the usual. An operation that was never drawn gets the median
// of all.
// If there are slowdowns, one a request, they are taken out first.
OwnTimes own_times_of(std::span<const Request> requests, size_t operations,
                      std::span<const double> log_slowdowns = {});

// For each node of a PERT graph: its operation's time if it is a span's first stage, and otherwise 0. So is
// all that the root does not wait for.
std::vector<float> node_times_ms(const Graph& graph, std::span<const double> own_ms);

// The nodes of the longest path under those times, in order.
std::vector<int32_t> critical_path(const Graph& graph, std::span<const double> own_ms);

}  // namespace tailgrad
