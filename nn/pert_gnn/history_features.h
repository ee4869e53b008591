#pragma once

#include "nn/pert_gnn/schema.h"
#include "nn/pert_gnn/timeline.h"

namespace tailgrad::pert {

// The most requests of one API that any feature or baseline looks back on, unless they are in a time window.
inline constexpr int kLongestMemory = 512;

// The sequence that the LSTM reads.
struct HistoryShape {
  int64_t steps, inputs;

  int64_t size() const { return steps * inputs; }
};

HistoryShape history_shape(const Settings& settings);

// What each request can know of those that finished before it.
struct HistoryFeatures {
  // A row for each request, and a last row of zeros, which stands for no history at all.
  std::vector<float> rows;
  // Of each request's log latency: its API's, moved if recent requests were far from that.
  std::vector<Scale> scales;
  // Whether nothing had finished for longer than Schema::fresh_us. Its row is then zero.
  std::vector<bool> stale;
};

HistoryFeatures history_features(const Timeline& timeline, const Schema& schema, const Settings& settings);

// The end of a timeline, as far as later requests of known APIs can look back on it.
std::vector<Observation> memorable(const Timeline& timeline, const Schema& schema, const Settings& settings);

}  // namespace tailgrad::pert
