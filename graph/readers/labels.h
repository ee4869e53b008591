#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "graph/metric_table.h"
#include "graph/readers/csv.h"

namespace tailgrad {

using Labels = std::map<std::string, std::string, std::less<>>;

class TracedServices {
 public:
  explicit TracedServices(std::span<const std::string> names);

  // The service with this name, or else the only one that differs from it just in letter case, or in Istio's
  // ending of a dot and the namespace.
  std::optional<std::string_view> find(std::string_view name) const;
  // The same for a pod's name, or its workload's with or without a version.
  std::optional<std::string_view> find_pod(std::string_view pod) const;

 private:
  std::set<std::string, std::less<>> names_;
  std::map<std::string, std::string_view> by_spelling_;  // Empty where two services share one.
};

struct ServiceColumn {
  int index;  // Or -1.
  bool holds_pods;
};

ServiceColumn service_column(const CsvHeader& header);

// The Deployment, DaemonSet or StatefulSet that named a pod.
std::string_view workload_of(std::string_view pod);

// What a Prometheus series measures, and of which service. Nothing if it is of none, such as a whole node's.
// A series that a query has left without a name is called after its file.
std::optional<SeriesKey> series_key(const Labels& labels, std::string_view file,
                                    const TracedServices& traced);

// The same for the name that Grafana gives a series: its labels as Prometheus prints them, or free text.
std::optional<SeriesKey> legend_key(std::string_view legend, std::string_view file,
                                    const TracedServices& traced);

// In lower case, with _ for spaces. The usual names of CPU and memory become those two words.
std::string feature_name(std::string_view name);

}  // namespace tailgrad
