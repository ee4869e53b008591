#include "nn/pert_gnn/schema.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/history.h"
#include "graph/span_table.h"
#include "graph/times.h"
#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

// An API's spread starts as that of all requests, and is half its own after this many.
constexpr double kSpreadPriorRequests = 20;
constexpr double kSmallestLogSpread = 0.01;
// A series that barely moves should not have its noise blown up.
constexpr double kSmallestRelativeSpread = 0.05;
constexpr int64_t kAlwaysFreshUs = 60 * kMicrosPerSecond;

// The spread is the summed distance from the median, for the caller to divide.
Schema::Api summarize(std::vector<double> latencies_us, const Settings& settings) {
  Schema::Api api{.requests = std::ssize(latencies_us)};
  api.log_latency = {log_latency(std::llround(quantile(latencies_us, 0.5))), 0};
  for (const double level : settings.quantiles)
    api.quantiles_ms.push_back(quantile(latencies_us, level) / 1000);
  for (const double latency_us : latencies_us) {
    api.log_latency.spread += std::abs(log_latency(std::llround(latency_us)) - api.log_latency.centre);
  }
  return api;
}

void learn_latencies(Schema& schema, std::span<const Request> requests, const Settings& settings) {
  std::vector<std::vector<double>> by_api(schema.catalog.apis.size());
  std::vector<double> all;
  for (const Request& request : requests) {
    by_api[request.api].push_back(static_cast<double>(request.latency_us));
    all.push_back(static_cast<double>(request.latency_us));
  }
  double distance = 0;
  for (auto& latencies : by_api) {
    distance += schema.apis.emplace_back(summarize(std::move(latencies), settings)).log_latency.spread;
  }
  schema.all = summarize(std::move(all), settings);
  const double usual = std::max(distance / static_cast<double>(requests.size()), kSmallestLogSpread);
  schema.all.log_latency.spread = usual;
  for (Schema::Api& api : schema.apis) {
    const double own = (api.log_latency.spread + kSpreadPriorRequests * usual) /
                       (static_cast<double>(api.requests) + kSpreadPriorRequests);
    api.log_latency.spread = std::max(own, kSmallestLogSpread);
  }
}

void learn_pace(Schema& schema, std::span<const Request> requests, const Settings& settings) {
  std::vector<double> gaps_us = {0};
  for (size_t next = 1; next < requests.size(); ++next) {
    gaps_us.push_back(static_cast<double>(requests[next].start_us - requests[next - 1].start_us));
  }
  const double long_gap_us = quantile(gaps_us, 0.99);
  schema.fresh_us = std::clamp<int64_t>(std::llround(4 * long_gap_us), kAlwaysFreshUs, kMaxTimeUs);
  // Breaks in the recording count for no more than a long gap.
  double busy_us = 0;
  for (const double gap_us : gaps_us) busy_us += std::min(gap_us, long_gap_us);
  schema.spacing_us = std::max<int64_t>(std::llround(busy_us / static_cast<double>(gaps_us.size())), 1);
  const int64_t learnable_us = settings.forecast_share > 0 ? (schema.last_us - schema.first_us) / 2 : 0;
  schema.horizon_us = std::max(std::min(learnable_us, kMicrosPerDay), schema.fresh_us);
}

// Gives the root's graph to an API whose every trace is too large.
Mixture without_giants(const Mixture& mixture, std::vector<CallTree>& trees) {
  Mixture kept;
  for (size_t place = 0; place < mixture.variants.size(); ++place) {
    if (trees[mixture.variants[place]].size() > kMaxEncodedSpans) continue;
    kept.variants.push_back(mixture.variants[place]);
    kept.probabilities.push_back(mixture.probabilities[place]);
  }
  if (kept.variants.empty()) {
    trees[mixture.variants[0]].resize(1);
    return {{mixture.variants[0]}, {1}};
  }
  const double total = std::ranges::fold_left(kept.probabilities, 0.0, std::plus());
  for (double& probability : kept.probabilities) probability /= total;
  return kept;
}

// Leaves the catalog with only the variants that some mixture has.
void drop_unused_variants(Schema& schema) {
  for (const GraphKind kind : {GraphKind::kSpan, GraphKind::kPert}) {
    auto& trees = kind == GraphKind::kPert ? schema.catalog.pert_variants : schema.catalog.span_variants;
    std::vector<CallTree> used;
    for (Schema::Api& api : schema.apis) {
      for (int32_t& variant : api.mixture(kind).variants) {
        used.push_back(trees[variant]);
        variant = static_cast<int32_t>(used.size()) - 1;
      }
    }
    trees = std::move(used);
  }
}

// Memory would otherwise grow with the traces, since ever rarer variants keep coming.
void thin_mixtures(Schema& schema, GraphKind kind, const Settings& settings) {
  int64_t nodes = 0;
  for (const CallTree& tree : schema.trees(kind)) nodes += node_count(kind, tree);
  if (nodes <= settings.mixture_nodes) return;
  const int64_t share = std::max(settings.mixture_nodes / schema.api_count(), settings.path_prediction_nodes);
  for (Schema::Api& api : schema.apis) {
    Mixture& mixture = api.mixture(kind);
    mixture = sample_mixture(mixture, affordable_variants(kind, mixture, schema.trees(kind), 0, share), 0.5);
  }
}

void learn_mixtures(Schema& schema, std::span<const Request> requests, const Settings& settings) {
  const std::vector<ApiMixtures> mixtures = mixtures_of(requests, schema.apis.size());
  for (size_t api = 0; api < mixtures.size(); ++api) {
    Schema::Api& known = schema.apis[api];
    if (settings.alpha > 0) known.span = without_giants(mixtures[api].span, schema.catalog.span_variants);
    if (settings.alpha < 1) known.pert = without_giants(mixtures[api].pert, schema.catalog.pert_variants);
  }
  for (const GraphKind kind : {GraphKind::kSpan, GraphKind::kPert}) thin_mixtures(schema, kind, settings);
  drop_unused_variants(schema);
}

// Those in force at some time from the first request's start to the last's.
std::vector<double> readings_of(const MetricSeries& series, const Schema& schema) {
  std::vector<double> values;
  if (const std::optional<double> first = series.before(schema.first_us)) values.push_back(*first);
  for (const auto& [time_us, value] : series.changes()) {
    if (time_us >= schema.first_us && time_us < schema.last_us && !std::isnan(value)) values.push_back(value);
  }
  return values;
}

Scale scale_of(std::vector<double> values) {
  if (values.empty()) return {0, 0};
  const double median = quantile(values, 0.5);
  double spread = kSmallestRelativeSpread * std::abs(median);
  for (const double value : values) spread += std::abs(value - median) / static_cast<double>(values.size());
  return {median, spread > 0 && std::isfinite(spread) ? spread : 1};
}

bool has_many_readings(std::span<const Request> requests, const Metrics& metrics, const Schema& schema) {
  constexpr size_t kPerSeries = 20;
  const size_t needed = kPerSeries * schema.measured.size() * schema.features.size();
  return requests.size() >= needed &&
         std::ranges::any_of(schema.measured, [&](const Schema::MeasuredService& one) {
           return readings_of(metrics.series(schema.catalog.services[one.service], schema.features[0]),
                              schema)
                      .size() >= needed;
         });
}

std::vector<Schema::MeasuredService> measured_services(const Schema& schema, const Metrics& metrics) {
  std::vector<Schema::MeasuredService> measured;
  for (int32_t service = 0; service < std::ssize(schema.catalog.services); ++service) {
    Schema::MeasuredService found{service};
    for (const std::string& feature : schema.features) {
      const std::vector<double> values =
          readings_of(metrics.series(schema.catalog.services[service], feature), schema);
      found.scales.push_back(scale_of(values));
      found.ranges.push_back(values.empty() ? std::array{0.0, 0.0}
                                            : std::array{std::ranges::min(values), std::ranges::max(values)});
    }
    if (std::ranges::any_of(found.scales, &Scale::spread)) measured.push_back(std::move(found));
  }
  return measured;
}

}  // namespace

std::vector<std::pair<GraphKind, double>> graph_kinds(const Schema& schema, const Settings& settings) {
  std::vector<std::pair<GraphKind, double>> kinds;
  if (!settings.uses_graph || (settings.encoder == Encoder::kDag && schema.features.empty())) return kinds;
  if (settings.alpha > 0) kinds.emplace_back(GraphKind::kSpan, settings.alpha);
  if (settings.alpha < 1) kinds.emplace_back(GraphKind::kPert, 1 - settings.alpha);
  return kinds;
}

double log_latency(int64_t latency_us) {
  return std::log(static_cast<double>(std::max<int64_t>(latency_us, 1)) / 1000);
}

double usual_quantile(double level) { return std::log(level / (1 - level)) / std::log(4); }

Schema learn_schema(const Traces& traces, size_t count, const Metrics& metrics, const Settings& settings) {
  const auto requests = std::span(traces.requests).first(count);
  Schema schema{.catalog = catalog_of_first(traces, count),
                .first_us = requests.front().start_us,
                .last_us = requests.back().start_us};
  const double days = static_cast<double>(schema.last_us - schema.first_us) / kMicrosPerDay;
  schema.uses_time = settings.uses_time && days >= settings.time_needs_days;
  learn_pace(schema, requests, settings);
  learn_latencies(schema, requests, settings);
  learn_mixtures(schema, requests, settings);
  schema.own = own_times_of(requests, schema.catalog.operations.size());
  if (!settings.uses_metrics || !settings.uses_graph) return schema;
  for (const std::string& feature : metrics.features()) {
    const auto has_readings = [&](const std::string& service) {
      return !readings_of(metrics.series(service, feature), schema).empty();
    };
    if (std::ranges::any_of(schema.catalog.services, has_readings)) schema.features.push_back(feature);
  }
  schema.measured = measured_services(schema, metrics);
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const auto highest = [&](const Schema::MeasuredService& one) { return one.ranges[feature][1]; };
    schema.ceilings.push_back(
        ceiling_over(std::ranges::max(schema.measured | std::views::transform(highest))));
  }
  if (settings.encoder != Encoder::kDag) return schema;
  schema.has_many_readings = has_many_readings(requests, metrics, schema);
  schema.averages_readings = averaging_helps(requests, metrics, schema);
  // The encoder adds the slowdown of the moment, so it must start from the times at the usual readings.
  schema.own = own_times_of(requests, schema.catalog.operations.size(),
                            drawn_log_slowdowns(requests, metrics, schema, schema.averages_readings));
  return schema;
}

Schema extend_schema(const Schema& earlier, const Traces& traces, const Metrics& metrics,
                     const Settings& settings) {
  Schema schema = learn_schema(traces, traces.requests.size(), {}, settings);
  schema.uses_time = earlier.uses_time;
  schema.spacing_us = earlier.spacing_us;
  schema.all.log_latency = earlier.all.log_latency;
  for (int32_t api = 0; api < earlier.api_count(); ++api) {
    schema.apis[api].log_latency = earlier.apis[api].log_latency;
  }
  schema.features = earlier.features;
  schema.ceilings = earlier.ceilings;
  schema.averages_readings = earlier.averages_readings;
  schema.has_many_readings = earlier.has_many_readings;
  std::ranges::copy(earlier.own.means_ms, schema.own.means_ms.begin());
  std::ranges::copy(earlier.own.deviations_ms, schema.own.deviations_ms.begin());
  schema.measured = measured_services(schema, metrics);
  for (const auto& [service, scales, ranges] : earlier.measured) {
    const auto now =
        std::ranges::lower_bound(schema.measured, service, {}, &Schema::MeasuredService::service);
    for (size_t feature = 0; feature < scales.size(); ++feature) {
      if (scales[feature].spread > 0) now->scales[feature] = scales[feature];
    }
  }
  return schema;
}

Schema for_predictions(Schema schema, const Settings& settings) {
  const int nodes = settings.encoder == Encoder::kDag && !graph_kinds(schema, settings).empty()
                        ? settings.path_prediction_nodes
                        : settings.prediction_nodes;
  for (const GraphKind kind : {GraphKind::kSpan, GraphKind::kPert}) {
    for (Schema::Api& api : schema.apis) {
      Mixture& mixture = api.mixture(kind);
      if (mixture.variants.empty()) continue;
      const size_t count =
          affordable_variants(kind, mixture, schema.trees(kind), settings.exact_nodes, nodes);
      mixture = representative_subset(mixture, schema.trees(kind), count);
    }
  }
  drop_unused_variants(schema);
  return schema;
}

}  // namespace tailgrad::pert
