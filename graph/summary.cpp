#include "graph/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "graph/history.h"
#include "graph/times.h"

namespace tailgrad {

std::vector<ApiSummary> summarize_apis(const Traces& traces) {
  const Catalog& catalog = traces.catalog;
  const std::vector<ApiMixtures> mixtures = mixtures_of(traces.requests, catalog.apis.size());
  std::vector<std::vector<double>> latencies(catalog.apis.size());
  std::vector<double> requests(catalog.apis.size());
  for (const Request& request : traces.requests) {
    latencies[request.api].push_back(request.latency_ms());
    requests[request.api] += request.weight;
  }
  std::vector<ApiSummary> summaries;
  for (int32_t api = 0; api < std::ssize(catalog.apis); ++api) {
    summaries.push_back({catalog.api_service(api), catalog.api_operation(api), mixtures[api].requests,
                         std::ssize(mixtures[api].pert.variants), quantile(latencies[api], 0.5),
                         quantile(latencies[api], 0.95), requests[api]});
  }
  std::ranges::stable_sort(summaries, std::greater{}, &ApiSummary::traces);
  return summaries;
}

std::vector<MetricSummary> summarize_metrics(const Metrics& metrics) {
  std::vector<MetricSummary> summaries;
  for (const auto& [service, by_feature] : metrics.by_service()) {
    for (const auto& [feature, series] : by_feature) {
      MetricSummary& summary = summaries.emplace_back(MetricSummary{service, feature});
      for (const auto& [time_us, value] : series.changes()) {
        if (std::isnan(value)) continue;
        if (summary.readings++ == 0) summary.first_us = time_us;
        summary.last_us = time_us;
        summary.mean += value;
      }
      summary.mean /= static_cast<double>(summary.readings);
    }
  }
  return summaries;
}

std::vector<MetricSummary> summarize_metrics(const Metrics& metrics, const Traces& traces) {
  const std::set<std::string> traced(traces.catalog.services.begin(), traces.catalog.services.end());
  std::vector<MetricSummary> summaries = summarize_metrics(metrics);
  std::erase_if(summaries, [&](const MetricSummary& summary) { return !traced.contains(summary.service); });
  for (MetricSummary& summary : summaries)
    summary.coverage = coverage(metrics.series(summary.service, summary.feature), traces.requests);
  return summaries;
}

UnmatchedServices unmatched_services(const Metrics& metrics, const Traces& traces) {
  std::set<std::string> unmeasured(traces.catalog.services.begin(), traces.catalog.services.end());
  std::vector<std::string> untraced;
  for (const auto& [service, by_feature] : metrics.by_service()) {
    if (unmeasured.erase(service) == 0) untraced.push_back(service);
  }
  return {{unmeasured.begin(), unmeasured.end()}, untraced};
}

std::string first_few(std::span<const std::string> names, size_t most) {
  return fmt::format("{}{}", fmt::join(names.first(std::min(most, names.size())), ", "),
                     names.size() > most ? ", ..." : "");
}

void require_overlap(const Metrics& metrics, const Traces& traces) {
  if (metrics.empty() || traces.requests.empty()) return;
  int64_t first_us = INT64_MAX;
  int64_t last_us = INT64_MIN;
  for (const std::string& service : traces.catalog.services) {
    for (const std::string& feature : metrics.features()) {
      const MetricSeries& series = metrics.series(service, feature);
      if (coverage(series, traces.requests) > 0) return;
      for (const auto& [time_us, value] : series.changes()) {
        if (std::isnan(value)) continue;
        first_us = std::min(first_us, time_us);
        last_us = std::max(last_us, time_us);
      }
    }
  }
  if (first_us > last_us) {
    const auto [unmeasured, untraced] = unmatched_services(metrics, traces);
    fail("the metrics have no readings of a traced service: they name {}, and the traces name {}",
         first_few(untraced, 4), first_few(unmeasured, 4));
  }
  fail("the metrics cover no request: they run from {} to {}, and the traces from {} to {}",
       format_time(first_us), format_time(last_us), format_time(traces.requests.front().start_us),
       format_time(traces.requests.back().start_us));
}

}  // namespace tailgrad
