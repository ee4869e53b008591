#include "graph/readers/span_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "graph/names.h"
#include "graph/readers/numbers.h"

namespace tailgrad {
namespace {

// The value of the earliest of these keys that has one.
std::string_view value_of(std::span<const Tag> tags, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    for (const Tag& tag : tags) {
      if (tag.key == key && !tag.value.empty()) return tag.value;
    }
  }
  return {};
}

// OTLP numbers the kinds, or writes SPAN_KIND_CLIENT.
bool is_kind(std::string_view kind, std::string_view name, std::string_view number) {
  if (kind.starts_with("SPAN_KIND_")) kind.remove_prefix(10);
  return kind == number || std::ranges::equal(kind, name, {}, [](char letter) { return letter | 0x20; });
}

// OpenTelemetry's ot=th:HEX is the share of traces that is rejected, as a hexadecimal fraction.
double probability_in_trace_state(std::string_view state) {
  size_t entry = state.find("ot=");
  while (entry != std::string_view::npos && entry > 0 && state[entry - 1] != ',' && state[entry - 1] != ' ')
    entry = state.find("ot=", entry + 1);
  if (entry == std::string_view::npos) return 0;
  state = state.substr(entry, state.find(',', entry) - entry);
  const size_t key = std::min(state.find("=th:"), state.find(";th:"));
  if (key == std::string_view::npos) return 0;
  const std::string_view digits = state.substr(key + 4, 14);
  uint64_t rejected = 0;
  const auto count = std::from_chars(digits.begin(), digits.end(), rejected, 16).ptr - digits.begin();
  return count == 0 ? 0 : 1 - std::ldexp(static_cast<double>(rejected), static_cast<int>(-4 * count));
}

// Zero if the tags do not give one. The parameter of Jaeger's other samplers is not a probability.
double sampling_probability(std::span<const Tag> tags) {
  const std::string_view sampler = value_of(tags, {"sampler.type"});
  const std::string_view given = value_of(tags, {"sampler.param"});
  double probability = probability_in_trace_state(value_of(tags, {"w3c.tracestate"}));
  if (probability == 0 && !given.empty() && (sampler.empty() || sampler == "probabilistic"))
    probability = parse_number(given, given.contains(',') ? ',' : '.').value_or(0);
  return probability >= 0x1p-56 && probability <= 1 ? probability : 0;
}

// Empty unless the name is a bare method and the tags say more. A path that is not a route may hold anything,
// so it only names a root.
std::string name_with_route(const SpanText& text, bool is_root) {
  const std::string_view method = text.tags.empty() ? "" : bare_method(text.operation);
  if (method.empty()) return {};
  std::string_view route = value_of(text.tags, {"http.route", "url.template"});
  if (route.empty() && is_root)
    route = path_of(value_of(text.tags, {"url.path", "http.target", "http.path", "url.full", "http.url"}));
  return route.empty() ? std::string() : std::string(method).append(" ").append(route);
}

Origin origin_of(const SpanText& text, std::string_view kind, std::string_view replica_attribute) {
  OriginTags tags(replica_attribute);
  for (const auto& list : {text.process_tags, text.tags}) {
    for (const auto& [key, value] : list) tags.add(key, value);
  }
  Origin origin = tags.origin();
  origin.client = is_kind(kind, "client", "3");
  if (const double probability = sampling_probability(text.tags); probability > 0)
    origin.sample_rate = probability;
  return origin;
}

}  // namespace

void add_span(const SpanText& text, Workspace& workspace) {
  SpanTable& table = workspace.spans;
  Span span = text.span;
  const bool is_root = span.parent == kNoParent || span.parent == span_id("0") || span.parent == span.id;
  const std::string_view kind = value_of(text.tags, {"span.kind"});
  span.detached = span.detached || is_kind(kind, "consumer", "5");
  span.is_server = span.is_server || is_kind(kind, "server", "2");
  const std::string routed = name_with_route(text, is_root);
  const std::string_view name = routed.empty() ? text.operation : routed;
  span.operation =
      workspace.replica_attribute
          ? table.operation(text.service, name, origin_of(text, kind, *workspace.replica_attribute))
          : table.operation(text.service, name);
  table.add(text.trace_id, span);
  if (is_root && !text.tags.empty()) table.note_sampling(sampling_probability(text.tags));
}

}  // namespace tailgrad
