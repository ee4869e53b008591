#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/catalog.h"

namespace tailgrad {

// All that is kept of one trace. The indices point into a Catalog.
struct Request {
  std::string trace_id;
  int64_t start_us = 0;
  int64_t latency_us = 0;  // The root span's duration.
  int32_t api = 0;
  int32_t span_variant = 0;
  int32_t pert_variant = 0;
  float weight = 1;  // How many requests it stands for: one over the probability that it was sampled.
  // One of its spans, drawn evenly, and the time in which that waited for no call.
  int32_t drawn_operation = 0;
  float drawn_own_ms = 0;

  int64_t end_us() const { return start_us + latency_us; }
  double latency_ms() const { return static_cast<double>(latency_us) / 1000; }
  bool operator==(const Request&) const = default;
};

using CountsByReason = std::map<std::string, int64_t>;

// Such as "cycle: 1, no_root: 12".
std::string describe_counts(const CountsByReason& counts);

// The same spans give the same Traces, whatever the order of files and spans and the number of threads.
struct Traces {
  std::vector<Request> requests;  // By start time, then trace id.
  Catalog catalog;
  int64_t spans = 0;        // Of the kept traces.
  CountsByReason dropped;   // Counts traces.
  CountsByReason repaired;  // Counts spans.

  bool operator==(const Traces&) const = default;
};

// What the first `count` requests alone would have given: a prefix of each list, so indices stay valid.
Catalog catalog_of_first(const Traces& traces, size_t count);

// p(g | A) of Eq. 6, with the most likely variant first.
struct Mixture {
  std::vector<int32_t> variants;
  std::vector<double> probabilities;
};

struct ApiMixtures {
  int64_t requests = 0;
  Mixture span;
  Mixture pert;
};

// One entry an API, from these requests only. An API that has none of them gets empty mixtures.
std::vector<ApiMixtures> mixtures_of(std::span<const Request> requests, size_t api_count);

}  // namespace tailgrad
