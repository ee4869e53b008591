#pragma once

#include <string>
#include <vector>

#include "graph/metrics.h"
#include "graph/traces.h"

namespace tailgrad {

struct ApiSummary {
  std::string service;
  std::string operation;
  int64_t traces;
  int64_t variants;  // Distinct PERT graphs.
  double p50_ms;
  double p95_ms;
  double requests;  // That the traces stand for, where they say how they were sampled.
};

// The busiest first.
std::vector<ApiSummary> summarize_apis(const Traces& traces);

struct MetricSummary {
  std::string service;
  std::string feature;
  double coverage;  // The share of all requests that start while there is a reading.
  double mean;      // Of the readings.
  int64_t readings;
  int64_t first_us;
  int64_t last_us;
};

// Every series, by name, with no coverage.
std::vector<MetricSummary> summarize_metrics(const Metrics& metrics);

// The series of the traced services, by name.
std::vector<MetricSummary> summarize_metrics(const Metrics& metrics, const Traces& traces);

struct UnmatchedServices {
  std::vector<std::string> unmeasured;
  std::vector<std::string> untraced;
};

UnmatchedServices unmatched_services(const Metrics& metrics, const Traces& traces);

// Such as "cart, shop, ...".
std::string first_few(std::span<const std::string> names, size_t most);

// Fails, showing both sides' names or times, if there are metrics and they say nothing about these traces.
void require_overlap(const Metrics& metrics, const Traces& traces);

}  // namespace tailgrad
