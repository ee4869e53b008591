#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "graph/metrics.h"

namespace tailgrad {

// Names one series as its file had it.
struct SeriesKey {
  std::string service;
  std::string feature;
  std::string instance;  // Such as a pod. A service's reading is the mean over its instances.
  int fallback = 0;      // An instance uses only its lowest: a pod's total counts if it has no containers.
  std::string part;      // Such as a container. An instance's reading is the sum over its parts.
  bool counter = false;  // Its rate a second is the reading.

  auto operator<=>(const SeriesKey&) const = default;
};

// What every metric reader fills, one table a thread. Samples may be in any order, and repeated.
using MetricTable = std::map<SeriesKey, std::vector<MetricSeries::Sample>>;

// One series for each service and feature. No reading depends on a later sample.
Metrics fold_metrics(std::vector<MetricTable> tables);

}  // namespace tailgrad
