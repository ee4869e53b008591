#include "graph/traces.h"

#include <algorithm>

namespace tailgrad {
namespace {

template <class Item>
void extend_prefix(std::vector<Item>& prefix, const std::vector<Item>& all, int32_t index) {
  while (std::ssize(prefix) <= index) prefix.push_back(all[prefix.size()]);
}

Mixture mixture_of(const std::map<int32_t, double>& counts) {
  std::vector<std::pair<int32_t, double>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater{}, &std::pair<int32_t, double>::second);
  double total = 0;
  for (const auto& [variant, count] : sorted) total += count;
  Mixture mixture;
  for (const auto& [variant, count] : sorted) {
    mixture.variants.push_back(variant);
    mixture.probabilities.push_back(count / total);
  }
  return mixture;
}

}  // namespace

std::string describe_counts(const CountsByReason& counts) {
  std::string text;
  for (const auto& [reason, count] : counts)
    text += (text.empty() ? "" : ", ") + reason + ": " + std::to_string(count);
  return text;
}

Catalog catalog_of_first(const Traces& traces, size_t count) {
  const Catalog& all = traces.catalog;
  Catalog first;
  for (const Request& request : std::span(traces.requests).first(count)) {
    extend_prefix(first.apis, all.apis, request.api);
    extend_prefix(first.span_variants, all.span_variants, request.span_variant);
    extend_prefix(first.pert_variants, all.pert_variants, request.pert_variant);
  }
  for (const CallTree& tree : first.pert_variants) {
    for (const Call& call : tree) extend_prefix(first.operations, all.operations, call.operation);
  }
  for (const auto& operation : first.operations)
    extend_prefix(first.services, all.services, operation.service);
  return first;
}

std::vector<ApiMixtures> mixtures_of(std::span<const Request> requests, size_t api_count) {
  std::vector<ApiMixtures> mixtures(api_count);
  std::vector<std::map<int32_t, double>> span_counts(api_count);
  std::vector<std::map<int32_t, double>> pert_counts(api_count);
  for (const Request& request : requests) {
    ++mixtures.at(request.api).requests;
    span_counts[request.api][request.span_variant] += request.weight;
    pert_counts[request.api][request.pert_variant] += request.weight;
  }
  for (size_t api = 0; api < api_count; ++api) {
    mixtures[api].span = mixture_of(span_counts[api]);
    mixtures[api].pert = mixture_of(pert_counts[api]);
  }
  return mixtures;
}

}  // namespace tailgrad
