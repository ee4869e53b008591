#include "graph/summary.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/history.h"

namespace tailgrad {

std::vector<ApiSummary> summarize_apis(const Traces& traces) {
  const Catalog& catalog = traces.catalog;
  const std::vector<ApiMixtures> mixtures = mixtures_of(traces.requests, catalog.apis.size());
  std::vector<std::vector<double>> latencies(catalog.apis.size());
  for (const Request& request : traces.requests) latencies[request.api].push_back(request.latency_ms());
  std::vector<ApiSummary> summaries;
  for (int32_t api = 0; api < std::ssize(catalog.apis); ++api) {
    summaries.push_back({catalog.api_service(api), catalog.api_operation(api), mixtures[api].requests,
                         std::ssize(mixtures[api].pert.variants), quantile(latencies[api], 0.5),
                         quantile(latencies[api], 0.95)});
  }
  std::ranges::stable_sort(summaries, std::greater{}, &ApiSummary::traces);
  return summaries;
}

std::vector<MetricSummary> summarize_metrics(const Metrics& metrics, const Traces& traces) {
  const std::set<std::string> traced(traces.catalog.services.begin(), traces.catalog.services.end());
  std::vector<MetricSummary> summaries;
  for (const auto& [service, by_feature] : metrics.by_service()) {
    if (!traced.contains(service)) continue;
    for (const auto& [feature, series] : by_feature) {
      double sum = 0;
      double readings = 0;
      for (const auto& change : series.changes()) {
        if (std::isnan(change.value)) continue;
        sum += change.value;
        ++readings;
      }
      summaries.push_back({service, feature, coverage(series, traces.requests), sum / readings});
    }
  }
  return summaries;
}

}  // namespace tailgrad
