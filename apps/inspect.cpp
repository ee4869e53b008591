#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/inputs.h"
#include "apps/printing.h"
#include "graph/draw.h"
#include "graph/summary.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Json = nlohmann::ordered_json;

Json contents_json(const Traces& traces, const Metrics& metrics) {
  Json apis = Json::array();
  for (const ApiSummary& api : summarize_apis(traces)) {
    apis.push_back({{"service", api.service},
                    {"operation", api.operation},
                    {"traces", api.traces},
                    {"variants", api.variants},
                    {"p50_ms", api.p50_ms},
                    {"p95_ms", api.p95_ms},
                    {"requests", api.requests}});
  }
  Json result = {{"traces", traces.requests.size()},
                 {"spans", traces.spans},
                 {"first_start_us", traces.requests.front().start_us},
                 {"last_start_us", traces.requests.back().start_us},
                 {"dropped", traces.dropped},
                 {"repaired", traces.repaired},
                 {"apis", apis}};
  for (const MetricSummary& metric : summarize_metrics(metrics, traces)) {
    result["metrics"].push_back({{"service", metric.service},
                                 {"feature", metric.feature},
                                 {"coverage", metric.coverage},
                                 {"mean", metric.mean}});
  }
  if (!metrics.empty()) {
    const UnmatchedServices unmatched = unmatched_services(metrics, traces);
    result["unmeasured_services"] = unmatched.unmeasured;
    result["untraced_services"] = unmatched.untraced;
  }
  return result;
}

void print_metrics(const Traces& traces, const Metrics& metrics) {
  std::vector<std::vector<std::string>> rows = {{"service", "metric", "mean", "requests covered"}};
  for (const MetricSummary& metric : summarize_metrics(metrics, traces)) {
    rows.push_back({metric.service, metric.feature, fmt::format("{:.4g}", metric.mean),
                    fmt::format("{:.0f}%", 100 * metric.coverage)});
  }
  fmt::print("\n");
  print_table(rows, 2);
  const auto [unmeasured, untraced] = unmatched_services(metrics, traces);
  if (!unmeasured.empty()) fmt::print("Traced, with no metrics: {}\n", printable(first_few(unmeasured, 20)));
  if (!untraced.empty())
    fmt::print("In the metrics, but in no trace: {}\n", printable(first_few(untraced, 20)));
}

void print_traces(const Traces& traces) {
  fmt::print("{}, {} and {}, from {} to {}\n", counted(std::ssize(traces.requests), "trace"),
             counted(traces.spans, "span"), counted(std::ssize(traces.catalog.services), "service"),
             format_time(traces.requests.front().start_us), format_time(traces.requests.back().start_us));
  if (!traces.dropped.empty()) fmt::print("Traces dropped: {}\n", describe_counts(traces.dropped));
  if (!traces.repaired.empty()) fmt::print("Spans repaired: {}\n", describe_counts(traces.repaired));
  std::vector<std::vector<std::string>> rows = {
      {"service", "operation", "traces", "variants", "p50 ms", "p95 ms"}};
  const bool sampled =
      std::ranges::any_of(traces.requests, [](const Request& one) { return one.weight != 1; });
  if (sampled) rows[0].emplace_back("before sampling");
  for (const ApiSummary& api : summarize_apis(traces)) {
    rows.push_back({api.service, api.operation, with_commas(api.traces), with_commas(api.variants),
                    fmt::format("{:.2f}", api.p50_ms), fmt::format("{:.2f}", api.p95_ms)});
    if (sampled) rows.back().push_back(fmt::format("{:.0f}", api.requests));
  }
  fmt::print("\n");
  print_table(rows, 2);
}

void print_commonest_graphs(const Traces& traces, bool pert) {
  const Catalog& catalog = traces.catalog;
  for (int32_t api = 0; const ApiMixtures& mixtures : mixtures_of(traces.requests, catalog.apis.size())) {
    const auto& [variants, shares] = pert ? mixtures.pert : mixtures.span;
    Diagram diagram = diagram_of(pert ? pert_graph(catalog.pert_variants[variants[0]])
                                      : span_graph(catalog.span_variants[variants[0]]),
                                 catalog);
    diagram.title = fmt::format("{} {}: {:.3g}% of its traces", catalog.api_service(api),
                                catalog.api_operation(api), 100 * shares[0]);
    fmt::print("{}", as_dot(diagram));
    ++api;
  }
}

void show_alone(const Metrics& metrics, bool json) {
  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows = {{"service", "metric", "readings", "mean", "from", "to"}};
  for (const MetricSummary& metric : summarize_metrics(metrics)) {
    listed.push_back({{"service", metric.service},
                      {"feature", metric.feature},
                      {"readings", metric.readings},
                      {"mean", metric.mean},
                      {"first_us", metric.first_us},
                      {"last_us", metric.last_us}});
    rows.push_back({metric.service, metric.feature, with_commas(metric.readings),
                    fmt::format("{:.4g}", metric.mean), format_time(metric.first_us),
                    format_time(metric.last_us)});
  }
  if (json) return print_json({{"metrics", listed}});
  print_table(rows, 2);
}

}  // namespace

Command inspect_command(const CommonFlags& common) {
  const auto inputs = std::make_shared<InputFlags>();
  const auto dot = std::make_shared<std::string>();
  const auto run = [inputs, dot, &common] {
    if (!dot->empty() && (common.json || inputs->traces.empty()))
      throw UsageError("--dot needs TRACES, and no --json");
    if (inputs->traces.empty()) {
      if (inputs->metrics.empty()) throw UsageError("TRACES is required (see 'tailgrad inspect --help')");
      return show_alone(inputs->load_metrics(std::vector<std::string>()), common.json);
    }
    const auto [traces, metrics] = inputs->load();
    if (!dot->empty()) return print_commonest_graphs(traces, *dot == "pert");
    if (common.json) return print_json(contents_json(traces, metrics));
    print_traces(traces);
    if (!metrics.empty()) print_metrics(traces, metrics);
  };
  return {"inspect",
          "Show the APIs, latencies and faults in traces",
          {inputs->traces_option(false),
           inputs->metrics_option(),
           inputs->columns_option(),
           inputs->spill_option(),
           inputs->prepared_option(),
           {.names = "--dot",
            .target = dot.get(),
            .help = "Print each API's commonest graph for Graphviz",
            .choices = {"span", "pert"}}},
          run};
}

}  // namespace tailgrad
