#pragma once

#include <compare>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/span_table.h"

namespace tailgrad {

// The lines of Envoy's access logs. They have no span ids, so they become spans only when all are read.
struct AccessLog {
  // What many lines have in common. Addresses include their ports.
  struct Hop {
    std::string source;  // The pod or file that the line came from.
    std::string operation;
    std::string cluster;  // Such as outbound|9080|v2|reviews.default.svc.cluster.local.
    std::string upstream;
    std::string local;
    std::string downstream_host;

    auto operator<=>(const Hop&) const = default;
  };

  struct Line {
    std::string request_id;
    const Hop* hop;
    int64_t start_us;
    int64_t duration_us;
  };

  AccessLog() = default;
  AccessLog(AccessLog&&) = default;  // A copy's lines would point into the original.
  AccessLog& operator=(AccessLog&&) = default;

  std::set<Hop> hops;
  std::vector<Line> lines;
};

// An address without its port.
std::string_view host_of(std::string_view address);

// A trace for each request id: a server span for each inbound line, and a client span for each outbound one.
SpanTable link_access_logs(std::span<const AccessLog> logs, bool with_origins);

}  // namespace tailgrad
