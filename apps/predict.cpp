#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <ranges>

#include "apps/amounts.h"
#include "apps/commands.h"
#include "apps/latency.h"
#include "apps/printing.h"
#include "apps/prometheus.h"
#include "graph/critical_path.h"
#include "graph/summary.h"
#include "graph/times.h"
#include "nn/pert_gnn/what_if.h"

namespace tailgrad {
namespace {

using Json = nlohmann::ordered_json;

struct PredictFlags {
  std::string model;
  InputFlags inputs;
  std::string at = "+0s";
  std::vector<std::string> sets, scales;
  std::string limit, format;
  bool explain = false;
};

constexpr size_t kMostDriversInJson = 20;
constexpr size_t kMostDriversInText = 5;

// All that the flags ask for. Only the model's own APIs have responses.
struct Answer {
  pert::Outlook outlook;
  size_t watched = 0;  // The place of the quantile that is limited and explained.
  std::optional<double> limit_ms;
  std::vector<pert::Response> before;  // Only if a metric was changed.
  std::vector<pert::Response> responses;
  std::vector<std::string> outside;

  bool breaks_limit(const pert::Outlook::Api& api) const {
    return limit_ms && api.quantiles_ms[watched] > *limit_ms;
  }
};

int64_t moment_of(std::string_view text, int64_t end_us) try {
  return text.starts_with('+') ? end_us + parse_duration(text.substr(1)) : parse_time(text);
} catch (const Error& error) {
  throw UsageError(fmt::format("--at: {}", error.what()));
}

void warn_of_gaps(const pert::Outlook& outlook, const pert::Schema& schema) {
  if (outlook.horizon_us > schema.horizon_us) {
    warn(fmt::format(
        "the model learned to forecast up to {} s ahead, so recent latency and metrics are not used",
        with_commas(schema.horizon_us / kMicrosPerSecond)));
  } else {
    if (outlook.stale) warn("no request finished shortly before that time, so recent latency is not used");
    if (!schema.features.empty() && !outlook.has_readings) warn("no metric has a reading at that time");
  }
}

void set_limit(Answer& answer, const std::string& text, const pert::Settings& settings) {
  const auto [level, seconds] = parse_limit(text);
  const auto names =
      settings.quantiles | std::views::transform(pert::quantile_name) | std::ranges::to<std::vector>();
  answer.watched = std::ranges::find(names, pert::quantile_name(level)) - names.begin();
  if (answer.watched == names.size()) {
    throw UsageError(fmt::format("--limit: the model predicts only {}; see train --quantiles",
                                 first_few(names, names.size())));
  }
  answer.limit_ms = 1000 * seconds;
}

// Replaces the outlook's figures by what the changed readings give.
void apply_changes(Answer& answer, const PredictFlags& flags, const pert::Model& model,
                   const pert::Readings& now) {
  pert::Readings changed = now;
  for (const auto& [name, value] : parse_amounts(flags.sets, "--set"))
    set_reading(changed, model.schema, name, value);
  for (const auto& [service, factor] : parse_amounts(flags.scales, "--scale")) {
    if (factor < 1e-6) throw UsageError("--scale: a factor must be above 0");
    scale_capacity(changed, model.schema, service, factor);
  }
  answer.outside = extrapolations(now, changed, model.schema);
  answer.before = respond(model, now, answer.watched);
  answer.responses = respond(model, changed, answer.watched);
  answer.outlook.stale = answer.outlook.has_readings = true;
  answer.outlook.apis.resize(answer.responses.size());
  for (auto [api, response] : std::views::zip(answer.outlook.apis, answer.responses))
    api.quantiles_ms = response.quantiles_ms;
}

struct PathStep {
  std::string service, operation;
  double ms;
};

// Through the API's most typical trace. A model of span graphs alone has none.
std::vector<PathStep> critical_steps(const pert::Schema& schema, size_t api) {
  const Mixture& mixture = schema.apis[api].pert;
  if (mixture.variants.empty()) return {};
  const Graph graph = pert_graph(schema.catalog.pert_variants[mixture.variants[0]]);
  std::vector<PathStep> steps;
  for (const int32_t place : critical_path(graph, schema.own.means_ms)) {
    const Graph::Node& node = graph.nodes[place];
    const auto& [service, name] = schema.catalog.operations[node.operation];
    if (node.stage == Stage::kStart)
      steps.push_back({schema.catalog.services[service], name, schema.own.means_ms[node.operation]});
  }
  return steps;
}

Json quantiles_json(std::span<const double> levels, std::span<const double> quantiles_ms) {
  Json object;
  for (const auto [level, ms] : std::views::zip(levels, quantiles_ms))
    object[pert::quantile_name(level) + "_ms"] = ms;
  return object;
}

Json answer_json(const Answer& answer, const pert::Model& model, bool explain) {
  const pert::Outlook& outlook = answer.outlook;
  const std::vector<double>& levels = model.settings.quantiles;
  Json apis = Json::array();
  for (size_t place = 0; place < outlook.apis.size(); ++place) {
    const pert::Outlook::Api& api = outlook.apis[place];
    Json& entry = apis.emplace_back(
        Json{{"service", api.service}, {"operation", api.operation}, {"trained_on", api.trained_on}});
    entry.update(quantiles_json(levels, api.quantiles_ms));
    if (!answer.before.empty()) entry["before"] = quantiles_json(levels, answer.before[place].quantiles_ms);
    if (answer.limit_ms) entry["breaks_limit"] = answer.breaks_limit(api);
    if (!explain) continue;
    entry["drivers"] = entry["critical_path"] = Json::array();
    if (place >= answer.responses.size()) continue;
    for (const auto& [service, metric, value, step, ms] :
         answer.responses[place].drivers | std::views::take(kMostDriversInJson)) {
      entry["drivers"].push_back(
          {{"service", service}, {"metric", metric}, {"value", value}, {"step", step}, {"ms", ms}});
    }
    for (const auto& [service, operation, ms] : critical_steps(model.schema, place)) {
      entry["critical_path"].push_back({{"service", service}, {"operation", operation}, {"ms", ms}});
    }
  }
  Json result = {{"time_us", outlook.time_us},
                 {"horizon_s", static_cast<double>(outlook.horizon_us) / kMicrosPerSecond},
                 {"uses_history", !outlook.stale},
                 {"uses_metrics", outlook.has_readings},
                 {"apis", apis}};
  if (explain) result["explained"] = pert::quantile_name(levels[answer.watched]);
  if (!answer.before.empty()) result["outside_training"] = answer.outside;
  return result;
}

void print_explanation(const Answer& answer, const pert::Model& model, size_t place) {
  const pert::Outlook::Api& api = answer.outlook.apis[place];
  fmt::print("\n{}\n\n", printable(api.service + ' ' + api.operation));
  const auto drivers = answer.responses[place].drivers | std::views::take(kMostDriversInText);
  if (!drivers.empty()) {
    print_table(drivers_table(drivers, model.settings.quantiles[answer.watched]), 2);
    fmt::print("\n");
  }
  std::vector<std::vector<std::string>> rows = {{"critical path", "", "own ms"}};
  for (const auto& [service, operation, ms] : critical_steps(model.schema, place))
    rows.push_back({service, operation, fmt::format("{:.2f}", ms)});
  if (rows.size() > 1) print_table(rows, 2);
}

void print_answer(const Answer& answer, const pert::Model& model, bool explain) {
  const std::vector<double>& levels = model.settings.quantiles;
  pert::Outlook outlook = answer.outlook;
  if (answer.before.empty()) {
    fmt::print("Latency of a request that starts at {}:\n\n", format_time(outlook.time_us));
  } else {
    for (auto [api, response] : std::views::zip(outlook.apis, answer.before))
      api.quantiles_ms = response.quantiles_ms;
    fmt::print("Latency from the metrics alone, as they are:\n\n");
    print_outlook(outlook, levels);
    fmt::print("\nAnd with the changes:\n\n");
  }
  print_outlook(answer.outlook, levels);
  if (answer.limit_ms) {
    std::vector<std::string> over;
    for (const pert::Outlook::Api& api : answer.outlook.apis) {
      if (answer.breaks_limit(api)) over.push_back(api.service + ' ' + api.operation);
    }
    fmt::print("\nOver the limit of {:g} ms at {}: {}\n", *answer.limit_ms,
               pert::quantile_name(levels[answer.watched]),
               over.empty() ? "no API" : printable(first_few(over, over.size())));
  }
  for (size_t place = 0; explain && place < answer.responses.size(); ++place)
    print_explanation(answer, model, place);
}

void run_predict(const PredictFlags& flags, const CommonFlags& common) {
  if (!flags.format.empty() && (common.json || flags.explain || !flags.limit.empty())) {
    throw UsageError("--format has no room for --json, --explain or --limit");
  }
  pert::Model model = pert::load(flags.model);
  Answer answer{.watched = place_of_p95(model.settings)};
  if (!flags.limit.empty()) set_limit(answer, flags.limit, model.settings);
  const Traces traces = flags.inputs.traces.empty() ? Traces() : flags.inputs.load_traces();
  const Metrics metrics = load_metrics_for(model, flags.inputs, traces);
  const int64_t time_us = moment_of(flags.at, end_of_data(model, traces, metrics));
  model.move_to(take_device(common));
  warn_of_dropped(traces);
  answer.outlook = pert::predict(model, traces, metrics, time_us);
  // Finding them walks every series, which a plain prediction has no need of.
  const auto readings = [&] { return readings_at(model, traces, metrics, time_us); };
  if (flags.sets.empty() && flags.scales.empty()) {
    warn_of_gaps(answer.outlook, model.schema);
    if (flags.explain) answer.responses = respond(model, readings(), answer.watched);
  } else {
    if (answer.outlook.horizon_us > 0)
      throw UsageError(
          "--set and --scale change readings that exist, so --at cannot lie past the end of the data");
    apply_changes(answer, flags, model, readings());
    for (const std::string& sentence : answer.outside) warn(sentence);
  }
  warn_of_apis(answer.outlook);
  if (flags.explain && model.schema.features.empty())
    warn("the model was trained without metrics, so only the critical path is given");

  if (common.json) return print_json(answer_json(answer, model, flags.explain));
  if (!flags.format.empty()) return fmt::print("{}", as_prometheus(answer.outlook, model.settings.quantiles));
  print_answer(answer, model, flags.explain);
}

}  // namespace

Command predict_command(const CommonFlags& common) {
  const auto flags = std::make_shared<PredictFlags>();
  return {.name = "predict",
          .summary = "Predict each API's latency percentiles",
          .options = {model_option(flags->model),
                      flags->inputs.traces_option(false),
                      flags->inputs.metrics_option(),
                      flags->inputs.columns_option(),
                      flags->inputs.spill_option(),
                      {"--at", &flags->at, "A time, or how long after the end of the data, such as +1h"},
                      {"--set", &flags->sets, "SERVICE.METRIC=VALUE...: what if a metric had this value"},
                      {"--scale", &flags->scales,
                       "SERVICE=FACTOR...: what if a service had this many times its replicas"},
                      {"--limit", &flags->limit, "Say which APIs break a limit such as p95=300ms"},
                      {"--explain", &flags->explain,
                       "Show the metrics that drive each API's p95, and its critical path"},
                      {.names = "--format",
                       .target = &flags->format,
                       .help = "Print the percentiles for a monitoring system",
                       .choices = {"prometheus"}}},
          .run = [flags, &common] { run_predict(*flags, common); },
          .computes = true};
}

}  // namespace tailgrad
