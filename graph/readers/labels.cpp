#include "graph/readers/labels.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace tailgrad {
namespace {

constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
    {"container_cpu_usage_seconds_total", "cpu"},
    {"container_memory_working_set_bytes", "memory"},
};

std::string_view first_label(const Labels& labels, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const auto found = labels.find(name); found != labels.end() && !found->second.empty())
      return found->second;
  }
  return {};
}

// Takes off a last part, such as -5b67c48447, that has this length and these letters.
bool strip_suffix(std::string_view& name, std::string_view alphabet, size_t shortest, size_t longest) {
  const size_t dash = name.find_last_not_of(alphabet);
  if (dash == std::string_view::npos || dash == 0 || name[dash] != '-') return false;
  const size_t length = name.size() - dash - 1;
  if (length < shortest || length > longest) return false;
  name = name.substr(0, dash);
  return true;
}

// The first candidate that the traces know, or else the first. On cAdvisor's series, `service` and `job` name
// the scraper.
std::string_view service_of(const Labels& labels, std::string_view pod, std::span<const std::string> traced) {
  const auto label = [&](std::string_view name) { return first_label(labels, {name}); };
  const bool from_cadvisor = label("id").starts_with('/') || label("service").ends_with("kubelet");
  std::vector<std::string_view> candidates = {label("container_label_com_docker_compose_service"),
                                              label("container_label_com_docker_swarm_service_name"),
                                              label("service_name"),
                                              from_cadvisor ? "" : label("service"),
                                              label("app"),
                                              label("deployment"),
                                              label("workload"),
                                              workload_of(pod),
                                              label("container"),
                                              label("container_name"),
                                              label("name"),
                                              from_cadvisor ? "" : label("job")};
  std::erase(candidates, "");
  for (const std::string_view candidate : candidates) {
    if (const auto known = find_service(candidate, traced)) return *known;
  }
  return candidates.empty() ? "" : candidates[0];
}

std::string feature_of(const Labels& labels, std::string_view metric, bool counter) {
  for (const auto& [full_name, short_name] : kShortNames) {
    if (metric == full_name) return std::string(short_name);
  }
  if (counter && metric.ends_with("_total")) metric.remove_suffix(6);
  std::string feature = std::string(metric) + (counter ? "_per_second" : "");
  // Series that differ in these do not add up to anything.
  const std::string_view kind = first_label(labels, {"quantile", "le", "mode"});
  return kind.empty() ? feature : feature + '_' + std::string(kind);
}

}  // namespace

std::string_view workload_of(std::string_view pod) {
  constexpr std::string_view kKubernetesAlphabet = "bcdfghjklmnpqrstvwxz2456789";
  if (strip_suffix(pod, kKubernetesAlphabet, 5, 5)) {
    strip_suffix(pod, kKubernetesAlphabet, 6, 10);
  } else {
    strip_suffix(pod, "0123456789", 1, 4);
  }
  return pod;
}

std::optional<std::string_view> find_service(std::string_view name,
                                             std::span<const std::string> traced_services) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::string_view> alike;
  for (const std::string& service : traced_services) {
    if (service == name) return service;
    if (std::ranges::equal(service, name, {}, lower, lower)) alike.push_back(service);
  }
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

std::optional<SeriesKey> series_key(const Labels& labels, std::string_view file,
                                    std::span<const std::string> traced_services) {
  const std::string_view pod = first_label(labels, {"pod", "pod_name", "kubernetes_pod_name"});
  SeriesKey key{.service = std::string(service_of(labels, pod, traced_services))};
  if (key.service.empty()) return std::nullopt;

  if (const std::string_view metric = first_label(labels, {"__name__"}); !metric.empty()) {
    for (const char* suffix : {"_total", "_count", "_sum", "_bucket"})
      key.counter |= metric.ends_with(suffix);
    key.counter &= metric.find(':') == std::string_view::npos;  // A recording rule has taken the rate.
    key.feature = feature_of(labels, metric, key.counter);
  } else {
    file.remove_prefix(file.rfind('/') + 1);
    key.feature = feature_of(labels, file.substr(0, file.find('.')), false);
  }

  // cAdvisor reports a pod three ways: each container, their total, and the pause container.
  const std::string_view container = first_label(labels, {"container", "container_name"});
  const bool pause = container == "POD" || (container.empty() && !first_label(labels, {"image"}).empty());
  key.fallback = pause ? 2 : container.empty() ? 1 : 0;
  key.instance = first_label(labels, {"namespace"});
  key.instance += '/';
  key.instance += !pod.empty() ? pod : first_label(labels, {"name", "instance"});
  for (const auto& [name, value] : labels) key.part += name + '=' + value + '\n';
  return key;
}

}  // namespace tailgrad
