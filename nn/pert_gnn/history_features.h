#pragma once

#include <array>

#include "nn/pert_gnn/schema.h"
#include "nn/pert_gnn/timeline.h"

namespace tailgrad::pert {

// The most requests of one API that any feature or baseline looks back on, unless it goes by time.
inline constexpr int kLongestMemory = 512;

// The sequence that the LSTM reads.
struct HistoryShape {
  int64_t steps, inputs;

  int64_t size() const { return steps * inputs; }
};

HistoryShape history_shape(const Settings& settings);

// How many inputs describe the requests that are under way. The first is 1, to tell "none" from "hidden".
inline constexpr int64_t kTrafficInputs = 6;

// What each question can know of the requests before it.
struct HistoryFeatures {
  // Of those that had finished: a row for each question, and a last row of zeros, which stands for no
  // history.
  std::vector<float> rows;
  // Of those under way. A forecast's are zero, as they will be long gone.
  std::vector<std::array<float, kTrafficInputs>> traffic;
  // Of each request's log latency: its API's, moved if recent requests were far from that.
  std::vector<Scale> scales;
  // [questions, quantiles] of the API's last few hundred log latencies, or NaN while they are too few.
  std::vector<float> rolling;
  // Of each log latency: a few times the most that its API was seen to take. In a state that training never
  // showed, a network may predict a hundred times that.
  std::vector<float> ceilings;
  // Whether it has no history: nothing had finished lately, or it asks too far ahead. Its inputs are then
  // zero.
  std::vector<bool> stale;
};

HistoryFeatures history_features(const Timeline& timeline, const Schema& schema, const Settings& settings);

// The end of a history, as far as later requests of known APIs can look back on it.
std::vector<Observation> memorable(std::span<const Observation> all, const Schema& schema,
                                   const Settings& settings);

}  // namespace tailgrad::pert
