#include "graph/readers/labels.h"

#include <algorithm>
#include <vector>

#include "graph/names.h"
#include "graph/origin.h"

namespace tailgrad {
namespace {

constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
    {"container_cpu_usage_seconds_total", "cpu"},
    {"container_memory_working_set_bytes", "memory"},
    {"instance_cpu_usage", "cpu"},
    {"instance_memory_usage", "memory"},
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
std::string_view service_of(const Labels& labels, std::string_view pod, const TracedServices& traced) {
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
    if (const auto known = traced.find(candidate)) return *known;
  }
  if (const auto known = traced.find_pod(pod)) return *known;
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

// Grafana saves a panel as TITLE-data-TIME.csv.
std::string_view title_of(std::string_view file) {
  file.remove_prefix(file.rfind('/') + 1);
  return file.substr(0, std::min(file.find('.'), file.find("-data-")));
}

// From text such as up{job="shop", pod="shop-0"}.
Labels parse_labels(std::string_view text) {
  size_t at = text.find('{');
  Labels labels{{"__name__", std::string(text.substr(0, at))}};
  while ((at = text.find_first_not_of(", ", at + 1)) != std::string_view::npos) {
    const size_t equals = text.find("=\"", at);
    if (equals == std::string_view::npos) break;
    std::string& value = labels[std::string(text.substr(at, equals - at))];
    value.clear();
    for (at = equals + 2; at < text.size() && text[at] != '"'; ++at) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      value += text[at];
    }
  }
  return labels;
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

TracedServices::TracedServices(std::span<const std::string> names) : names_(names.begin(), names.end()) {
  for (const std::string& name : names_) {
    for (const std::string& spelling : {lower_case(name), lower_case(name.substr(0, name.find('.')))}) {
      const auto [entry, is_new] = by_spelling_.emplace(spelling, name);
      if (entry->second != name) entry->second = {};
    }
  }
}

std::optional<std::string_view> TracedServices::find(std::string_view name) const {
  if (const auto exact = names_.find(name); exact != names_.end()) return *exact;
  const auto alike = by_spelling_.find(lower_case(name));
  return alike == by_spelling_.end() || alike->second.empty() ? std::nullopt : std::optional(alike->second);
}

std::optional<std::string_view> TracedServices::find_pod(std::string_view pod) const {
  const std::string_view workload = workload_of(pod);
  for (const std::string_view name : {pod, workload}) {
    if (const auto known = find(name)) return known;
  }
  return version_in_name(workload).empty() ? std::nullopt : find(workload.substr(0, workload.rfind('-')));
}

ServiceColumn service_column(const CsvHeader& header) {
  const int named =
      header.find({"service", "servicename", "msname", "processservicename", "resourceservicename",
                   "localendpointservicename", "app", "application", "deployment"});
  if (named >= 0) return {named, false};
  return {header.find({"pod", "podname", "k8spodname", "cmdbid", "container"}), true};
}

std::string feature_name(std::string_view name) {
  std::string feature = lower_case(name);
  std::ranges::replace(feature, ' ', '_');
  for (const auto& [full_name, short_name] : kShortNames) {
    if (feature == full_name) return std::string(short_name);
  }
  return feature;
}

std::optional<SeriesKey> series_key(const Labels& labels, std::string_view file,
                                    const TracedServices& traced) {
  const std::string_view pod = first_label(labels, {"pod", "pod_name", "kubernetes_pod_name"});
  SeriesKey key{.service = std::string(service_of(labels, pod, traced))};
  if (key.service.empty()) return std::nullopt;

  if (const std::string_view metric = first_label(labels, {"__name__"}); !metric.empty()) {
    for (const char* suffix : {"_total", "_count", "_sum", "_bucket"})
      key.counter |= metric.ends_with(suffix);
    key.counter &= !metric.contains(':');  // A recording rule has taken the rate.
    key.feature = feature_of(labels, metric, key.counter);
  } else {
    key.feature = feature_of(labels, feature_name(title_of(file)), false);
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

std::optional<SeriesKey> legend_key(std::string_view legend, std::string_view file,
                                    const TracedServices& traced) {
  if (legend.ends_with("\"}") && legend.contains('{')) return series_key(parse_labels(legend), file, traced);
  const std::string_view title = title_of(file);
  if (const auto service = traced.find_pod(legend))
    return SeriesKey{std::string(*service), feature_name(title), std::string(legend)};

  // One word may name the service, and the others the feature: "shop - CPU" or "shop_cpu".
  for (const std::string_view marks : {" :/(),", "_"}) {
    for (size_t start = 0, end = 0; start < legend.size(); start = end + 1) {
      end = std::min(legend.find_first_of(marks, start), legend.size());
      const std::string_view word = legend.substr(start, end - start);
      const auto service = traced.find_pod(word);
      if (!service) continue;
      std::string rest = std::string(legend.substr(0, start)).append(legend.substr(end));
      rest.erase(rest.find_last_not_of(" :/(),_-") + 1).erase(0, rest.find_first_not_of(" :/(),_-"));
      return SeriesKey{std::string(*service), feature_name(rest.empty() ? title : rest), std::string(word)};
    }
  }
  if (const auto service = traced.find_pod(title))
    return SeriesKey{std::string(*service), feature_name(legend), std::string(title)};
  return SeriesKey{std::string(workload_of(legend)), feature_name(title), std::string(legend)};
}

}  // namespace tailgrad
