#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/latency.h"
#include "apps/printing.h"
#include "graph/summary.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Json = nlohmann::ordered_json;

struct PredictFlags {
  std::string model;
  InputFlags inputs;
  std::string at = "+0s";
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
  warn_of_apis(outlook);
}

Json outlook_json(const pert::Outlook& outlook, const std::vector<double>& levels) {
  Json apis = Json::array();
  for (const pert::Outlook::Api& api : outlook.apis) {
    Json entry = {{"service", api.service}, {"operation", api.operation}, {"trained_on", api.trained_on}};
    for (size_t column = 0; column < levels.size(); ++column) {
      entry[pert::quantile_name(levels[column]) + "_ms"] = api.quantiles_ms[column];
    }
    apis.push_back(entry);
  }
  return {{"time_us", outlook.time_us},
          {"horizon_s", static_cast<double>(outlook.horizon_us) / kMicrosPerSecond},
          {"uses_history", !outlook.stale},
          {"uses_metrics", outlook.has_readings},
          {"apis", apis}};
}

void run_predict(const PredictFlags& flags, const CommonFlags& common) {
  pert::Model model = pert::load(flags.model);
  const Traces traces = flags.inputs.traces.empty() ? Traces() : flags.inputs.load_traces();
  const Metrics metrics = load_metrics_for(model, flags.inputs, traces);
  const int64_t end_us = end_of_data(model, traces, metrics);
  const int64_t time_us = moment_of(flags.at, end_us);
  model.move_to(take_device(common));
  warn_of_dropped(traces);
  const pert::Outlook outlook = pert::predict(model, traces, metrics, time_us);
  warn_of_gaps(outlook, model.schema);
  const std::vector<double>& levels = model.settings.quantiles;
  if (common.json) return print_json(outlook_json(outlook, levels));
  fmt::print("Latency of a request that starts at {}:\n\n", format_time(time_us));
  print_outlook(outlook, levels);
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
                      {"--at", &flags->at, "A time, or how long after the end of the data, such as +1h"}},
          .run = [flags, &common] { run_predict(*flags, common); },
          .computes = true};
}

}  // namespace tailgrad
