#include "graph/metrics.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

constexpr int64_t kShortestLifeUs = 300 * kMicrosPerSecond;  // As in Prometheus.

}  // namespace

// A reading's life depends on earlier samples only, so no later sample changes what was in force.
MetricSeries::MetricSeries(const std::vector<Sample>& samples) {
  changes_.reserve(samples.size() + 1);
  for (size_t index = 0; index < samples.size(); ++index) {
    const auto [time_us, value] = samples[index];
    changes_.push_back({time_us, std::isfinite(value) ? value : NAN});
    const int64_t gap_us = index == 0 ? 0 : time_us - samples[index - 1].time_us;
    require(index == 0 || gap_us > 0, "a metric's samples must be in order of time");
    const int64_t expiry_us = time_us + std::max(kShortestLifeUs, 2 * gap_us);
    const bool replaced = index + 1 < samples.size() && samples[index + 1].time_us <= expiry_us;
    if (!replaced && std::isfinite(value)) changes_.push_back({expiry_us, NAN});
  }
}

std::optional<double> MetricSeries::before(int64_t time_us) const {
  const auto next = std::ranges::lower_bound(changes_, time_us, {}, &Sample::time_us);
  if (next == changes_.begin() || std::isnan(next[-1].value)) return std::nullopt;
  return next[-1].value;
}

Metrics::Metrics(Table by_service_and_feature) : table_(std::move(by_service_and_feature)) {
  std::set<std::string> features;
  std::span<const MetricSeries::Sample> previous;
  for (const auto& [service, by_feature] : table_) {
    for (const auto& [feature, series] : by_feature) {
      features.insert(feature);
      // Most series are scraped together, and add nothing to sort.
      const auto time_us = &MetricSeries::Sample::time_us;
      if (std::ranges::equal(std::exchange(previous, series.changes()), series.changes(), {}, time_us,
                             time_us))
        continue;
      for (const auto& change : series.changes()) change_times_.push_back(change.time_us);
    }
  }
  features_.assign(features.begin(), features.end());
  std::ranges::sort(change_times_);
  change_times_.erase(std::ranges::unique(change_times_).begin(), change_times_.end());
  change_times_.shrink_to_fit();
}

const MetricSeries& Metrics::series(std::string_view service, std::string_view feature) const {
  static const MetricSeries always_missing;
  const auto by_feature = table_.find(service);
  if (by_feature == table_.end()) return always_missing;
  const auto found = by_feature->second.find(feature);
  return found == by_feature->second.end() ? always_missing : found->second;
}

int64_t Metrics::period_at(int64_t time_us) const {
  return std::ranges::lower_bound(change_times_, time_us) - change_times_.begin();
}

double coverage(const MetricSeries& series, std::span<const Request> requests) {
  const auto started_by = [&](int64_t time_us) {
    return std::ranges::upper_bound(requests, time_us, {}, &Request::start_us);
  };
  const auto& changes = series.changes();
  int64_t covered = 0;
  const auto is_missing = [](const MetricSeries::Sample& change) { return std::isnan(change.value); };
  // Every stretch of readings ends, if only by expiring.
  for (auto end = changes.begin();;) {
    const auto start = std::find_if_not(end, changes.end(), is_missing);
    end = std::find_if(start, changes.end(), is_missing);
    if (end == changes.end()) break;
    covered += started_by(end->time_us) - started_by(start->time_us);
  }
  return static_cast<double>(covered) / static_cast<double>(std::max<size_t>(requests.size(), 1));
}

}  // namespace tailgrad
