#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/metric_table.h"

namespace tailgrad {

using Labels = std::map<std::string, std::string, std::less<>>;

// The traced service with this name, or else the only one that differs from it just in letter case.
std::optional<std::string_view> find_service(std::string_view name,
                                             std::span<const std::string> traced_services);

// The Deployment, DaemonSet or StatefulSet that named a pod.
std::string_view workload_of(std::string_view pod);

// What a Prometheus series measures, and of which service. Nothing if it is of none, such as a whole node's.
// A series that a query has left without a name is called after its file.
std::optional<SeriesKey> series_key(const Labels& labels, std::string_view file,
                                    std::span<const std::string> traced_services);

}  // namespace tailgrad
