#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "graph/traces.h"

namespace tailgrad {

// The readings of one feature of one service.
class MetricSeries {
 public:
  struct Sample {
    int64_t time_us;
    double value;  // NaN: missing from here on.
  };

  MetricSeries() = default;
  // Times must rise. A reading expires after five minutes, or twice the gap before it if that is longer.
  explicit MetricSeries(const std::vector<Sample>& samples);

  // The sample in force strictly before this time, unless it is missing or has expired.
  std::optional<double> before(int64_t time_us) const;

  // Every change of value, expiries included.
  const std::vector<Sample>& changes() const { return changes_; }

 private:
  // For ByteWriter and ByteReader.
  friend auto fields_of(const MetricSeries& series) { return std::tie(series.changes_); }
  friend auto fields_of(MetricSeries& series) { return std::tie(series.changes_); }

  std::vector<Sample> changes_;
};

// R_t of Eq. 1.
class Metrics {
 public:
  using Table = std::map<std::string, std::map<std::string, MetricSeries, std::less<>>, std::less<>>;

  Metrics() = default;
  explicit Metrics(Table by_service_and_feature);

  bool empty() const { return table_.empty(); }
  const Table& by_service() const { return table_; }
  // Of all services, sorted.
  const std::vector<std::string>& features() const { return features_; }

  // A series that is always missing, if there is no such service or feature.
  const MetricSeries& series(std::string_view service, std::string_view feature) const;

  // How often any series has changed strictly before this time. Times of one period see the same readings.
  int64_t period_at(int64_t time_us) const;

 private:
  Table table_;
  std::vector<std::string> features_;
  std::vector<int64_t> change_times_;
};

// The share of the requests, sorted by start, that start while this series has a reading.
double coverage(const MetricSeries& series, std::span<const Request> requests);

}  // namespace tailgrad
