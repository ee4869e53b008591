#pragma once

#include <array>
#include <string>
#include <vector>

#include "graph/critical_path.h"
#include "graph/metrics.h"
#include "nn/pert_gnn/mixture.h"
#include "nn/pert_gnn/settings.h"

namespace tailgrad::pert {

// Larger traces count as requests, but their graphs are left out of the mixtures.
inline constexpr size_t kMaxEncodedSpans = 2000;

// Takes a value to (value - centre) / spread.
struct Scale {
  double centre = 0;
  double spread = 1;

  double standard(double value) const { return (value - centre) / spread; }
  double value_of(double standard) const { return centre + standard * spread; }
  bool operator==(const Scale&) const = default;
};

// All that a model learns from its training requests other than by gradients.
struct Schema {
  struct Api {
    int64_t requests = 0;
    Scale log_latency;
    std::vector<double> quantiles_ms;
    // Either is empty if alpha gives it no weight.
    Mixture span, pert;

    Mixture& mixture(GraphKind kind) { return kind == GraphKind::kPert ? pert : span; }
    const Mixture& mixture(GraphKind kind) const { return kind == GraphKind::kPert ? pert : span; }
  };

  struct MeasuredService {
    int32_t service = 0;
    std::vector<Scale> scales;  // One a feature. A spread of zero means that it had no readings.
    std::vector<std::array<double, 2>> ranges;  // The lowest and highest of each.
  };

  Catalog catalog;
  std::vector<Api> apis;
  Api all;  // Every request together, with no mixtures.
  OwnTimes own;

  std::vector<std::string> features;
  std::vector<double> ceilings;  // See ceiling_over().
  std::vector<MeasuredService> measured;
  bool averages_readings = false;
  // Many more of each series than there are series. With fewer, some would follow the latency by chance.
  bool has_many_readings = false;

  bool uses_time = false;
  int64_t first_us = 0;  // The starts of the first and the last request.
  int64_t last_us = 0;
  int64_t fresh_us = 0;    // History is stale once nothing has finished for this long.
  int64_t spacing_us = 1;  // The usual time from one request to the next.
  int64_t horizon_us = 0;  // Nothing seen longer than this before a request is used for it.

  int32_t api_count() const { return static_cast<int32_t>(apis.size()); }
  // APIs past the known ones get `all`.
  const Api& api_or_all(int32_t api) const { return api < api_count() ? apis[api] : all; }
  const std::vector<CallTree>& trees(GraphKind kind) const {
    return kind == GraphKind::kPert ? catalog.pert_variants : catalog.span_variants;
  }
};

// Each kind's weight in Eq. 7, without those that have none. The DAG encoder has nothing to say without
// metrics.
std::vector<std::pair<GraphKind, double>> graph_kinds(const Schema& schema, const Settings& settings);

// The natural logarithm of the milliseconds. A latency of zero counts as a microsecond.
double log_latency(int64_t latency_us);

// Of a logistic distribution with the mean deviation of standard log latencies, which is 1.
double usual_quantile(double level);

// From the first `count` requests, and the readings that they saw.
Schema learn_schema(const Traces& traces, size_t count, const Metrics& metrics, const Settings& settings);

// From all the requests, but with the scales and features of `earlier`, on which trained weights depend.
Schema extend_schema(const Schema& earlier, const Traces& traces, const Metrics& metrics,
                     const Settings& settings);

// With only the variants that predictions use.
Schema for_predictions(Schema schema, const Settings& settings);

}  // namespace tailgrad::pert
