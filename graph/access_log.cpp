#include "graph/access_log.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.h"
#include "graph/readers/labels.h"

namespace tailgrad {
namespace {

using Hop = AccessLog::Hop;
using Line = AccessLog::Line;

constexpr uint64_t kMissingParent = UINT64_MAX;
constexpr int64_t kRoundingUs = 2000;  // Starts and durations are whole milliseconds.
constexpr size_t kMostLinesOfRequest = 10'000;

// Istio calls a cluster direction|port|subset|host. Any other name is all host.
struct Cluster {
  explicit Cluster(std::string_view name) : inbound(name.starts_with("inbound")) {
    std::string_view host = name.substr(name.rfind('|') + 1);
    if (host.size() < name.size() && !inbound) {
      name.remove_suffix(host.size() + 1);
      subset = name.substr(name.rfind('|') + 1);
    }
    host = host_of(host.substr(0, host.find(';')));
    service = host.contains(".svc") ? host.substr(0, host.find('.')) : host;
  }

  bool inbound;
  std::string subset;
  std::string service;
};

std::string joined(const std::string& service, const std::string& version) {
  return version.empty() || service.ends_with('-' + version) ? service : service + '-' + version;
}

// The pods whose sidecars logged inbound requests. They are known by address, or else by their file.
class Pods {
 public:
  struct Pod {
    std::string source, service, version, instance;
  };

  explicit Pods(const std::set<Hop>& hops) {
    for (const Hop& hop : hops) {
      const Cluster cluster(hop.cluster);
      if (!cluster.inbound) continue;
      pods_.try_emplace(key_of(hop), Pod{hop.source, cluster.service});
      keys_in_source_[hop.source].insert(key_of(hop));
    }
    for (const Hop& hop : hops) {
      const Cluster cluster(hop.cluster);
      const auto called = pods_.find(host_of(hop.upstream));
      if (cluster.inbound || called == pods_.end() || cluster.service.ends_with("Cluster")) continue;
      if (!called->second.version.empty()) continue;
      called->second.service = cluster.service;
      called->second.version = cluster.subset;
    }
    name_after_sources();
  }

  bool empty() const { return pods_.empty(); }

  const Pod* at(std::string_view key) const {
    const auto found = pods_.find(key);
    return found != pods_.end() ? &found->second : nullptr;
  }

  // The pod that wrote the line, or null for a gateway.
  const Pod* writer(const Hop& hop) const {
    if (hop.cluster.starts_with("inbound")) return at(key_of(hop));
    if (const Pod* pod = at(hop.downstream_host)) return pod;
    const auto keys = keys_in_source_.find(hop.source);
    return keys != keys_in_source_.end() && keys->second.size() == 1 ? at(*keys->second.begin()) : nullptr;
  }

 private:
  static std::string key_of(const Hop& hop) {
    for (const std::string_view host : {host_of(hop.upstream), host_of(hop.local)}) {
      if (!host.empty() && !host.starts_with("127.") && host != "[::1]") return std::string(host);
    }
    return hop.source;
  }

  // No logged call names the pod where requests enter. Its file does, less any ending that the other pods'
  // files add to their names.
  void name_after_sources() {
    std::set<std::string> endings;
    for (auto& [key, pod] : pods_) {
      pod.instance = keys_in_source_[pod.source].size() == 1 ? pod.source : key;
      if (pod.service.empty()) continue;
      const std::string name = joined(pod.service, pod.version);
      if (pod.source.starts_with(name)) endings.insert(pod.source.substr(name.size()));
      const std::string version(version_in_name(workload_of(pod.source)));
      if (pod.version.empty() && workload_of(pod.source) == pod.service + '-' + version)
        pod.version = version;
    }
    for (auto& [key, pod] : pods_) {
      if (!pod.service.empty()) continue;
      pod.service = workload_of(pod.source);
      for (const std::string& ending : endings) {
        if (ending.empty() || pod.source.size() <= ending.size() || !pod.source.ends_with(ending)) continue;
        if (pod.source.size() - ending.size() < pod.service.size())
          pod.service.resize(pod.source.size() - ending.size());
      }
    }
  }

  std::map<std::string, Pod, std::less<>> pods_;
  std::map<std::string, std::set<std::string>> keys_in_source_;
};

// A hop's part in a trace.
struct Role {
  uint64_t operation = 0;
  bool inbound = false;
  const Pods::Pod* writer = nullptr;
  const Pods::Pod* other_end = nullptr;
};

Role role_of(const Hop& hop, const Pods& pods, bool with_origins, SpanTable& table) {
  const Cluster cluster(hop.cluster);
  const auto operation = [&](const std::string& service, const Origin& origin) {
    return with_origins ? table.operation(service, hop.operation, origin)
                        : table.operation(service, hop.operation);
  };
  if (pods.empty()) {  // A proxy's log alone: each line is all that is known of a visit to its upstream host.
    return {operation(cluster.service, {cluster.subset, hop.upstream})};
  }
  Role role{0, cluster.inbound, pods.writer(hop),
            pods.at(cluster.inbound ? hop.downstream_host : host_of(hop.upstream))};
  const Pods::Pod writer =
      role.writer != nullptr ? *role.writer : Pods::Pod{.service = std::string(workload_of(hop.source))};
  Origin origin{writer.version, writer.instance, !cluster.inbound};
  if (origin.client) {
    origin.peer = role.other_end != nullptr ? joined(role.other_end->service, role.other_end->version)
                                            : joined(cluster.service, cluster.subset);
  }
  role.operation = operation(writer.service, origin);
  return role;
}

struct Entry {
  const Line* line;
  const Role* role;
  uint64_t id_prefix;  // Decides most comparisons, without a look at the line.
};

uint64_t prefix_of(std::string_view id) {
  uint64_t prefix = 0;
  for (size_t index = 0; index < sizeof prefix; ++index) {
    prefix = prefix << 8 | (index < id.size() ? static_cast<unsigned char>(id[index]) : 0);
  }
  return prefix;
}

// How badly one line fits as the parent of another, if it can be. Clocks of two pods may disagree.
std::optional<int64_t> misfit(const Entry& parent, const Entry& child, bool by_time_alone) {
  const int64_t later_start = child.line->start_us - parent.line->start_us;
  const int64_t shorter = parent.line->duration_us - child.line->duration_us;
  const bool inside = later_start >= -kRoundingUs && shorter - later_start >= -kRoundingUs;
  if (by_time_alone) return inside && &parent < &child ? std::optional(shorter) : std::nullopt;
  if (child.role->writer == nullptr || parent.role->inbound == child.role->inbound) return std::nullopt;
  if (child.role->inbound) {
    if (parent.role->other_end != child.role->writer) return std::nullopt;
    return std::abs(later_start) + std::abs(shorter - later_start);
  }
  if (parent.role->writer != child.role->writer) return std::nullopt;
  return std::abs(later_start) + (inside ? 0 : kMaxTimeUs);
}

void add_request(std::span<const Entry> entries, bool by_time_alone, SpanTable& table) {
  if (entries.size() > kMostLinesOfRequest) {
    fail("the request id '{:.60}' is on over {} lines: each request needs its own",
         entries[0].line->request_id, kMostLinesOfRequest);
  }
  const auto id_of = [&](const Entry& entry) { return static_cast<uint64_t>(&entry - entries.data()) + 1; };
  for (const Entry& child : entries) {
    const bool has_parent = (child.role->inbound ? child.role->other_end : child.role->writer) != nullptr;
    uint64_t parent = has_parent ? kMissingParent : kNoParent;
    int64_t least = INT64_MAX;
    for (const Entry& candidate : entries) {
      if (const auto fit = misfit(candidate, child, by_time_alone); fit && *fit < least) {
        least = *fit;
        parent = id_of(candidate);
      }
    }
    table.add(child.line->request_id, {id_of(child), parent, child.role->operation, child.line->start_us,
                                       child.line->duration_us, false});
  }
}

}  // namespace

std::string_view host_of(std::string_view address) {
  const size_t colon = address.rfind(':');
  const bool has_port =
      colon != std::string_view::npos && (address.find(':') == colon || address[colon - 1] == ']');
  return has_port ? address.substr(0, colon) : address;
}

SpanTable link_access_logs(std::span<const AccessLog> logs, bool with_origins) {
  std::set<Hop> hops;
  for (const AccessLog& log : logs) hops.insert(log.hops.begin(), log.hops.end());
  const Pods pods(hops);

  SpanTable table;
  std::map<const Hop*, Role> roles;
  std::vector<Entry> entries;
  for (const AccessLog& log : logs) {
    for (const Hop& hop : log.hops) roles[&hop] = role_of(hop, pods, with_origins, table);
    for (const Line& line : log.lines)
      entries.push_back({&line, &roles[line.hop], prefix_of(line.request_id)});
  }
  // Lines that are in two overlapping downloads count once.
  const auto order = [](const Entry& entry) {
    return std::tuple<const std::string&, int64_t, int64_t, const std::string&, const std::string&,
                      const std::string&>(entry.line->request_id, entry.line->start_us,
                                          -entry.line->duration_us, entry.line->hop->cluster,
                                          entry.line->hop->upstream, entry.line->hop->operation);
  };
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    return a.id_prefix != b.id_prefix ? a.id_prefix < b.id_prefix : order(a) < order(b);
  });
  entries.erase(std::ranges::unique(entries, {}, order).begin(), entries.end());
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last = std::find_if(first, entries.end(), [&](const Entry& entry) {
      return entry.line->request_id != first->line->request_id;
    });
    add_request({first, last}, pods.empty(), table);
    first = last;
  }
  return table;
}

}  // namespace tailgrad
