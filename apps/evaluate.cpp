#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "apps/amounts.h"
#include "apps/commands.h"
#include "apps/latency.h"
#include "apps/latency_report.h"
#include "apps/outputs.h"
#include "apps/printing.h"
#include "base/files.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

struct EvaluateFlags {
  std::string model;
  InputFlags inputs;
  std::string predictions;
  std::string report;
  std::string horizon = "0s";
};

void warn_of_inputs(const pert::Schema& schema, const Traces& traces, const Metrics& metrics) {
  warn_of_dropped(traces);
  if (!schema.features.empty() && metrics.empty()) {
    warn("the model was trained with metrics, and is given none: use --metrics");
  }
  const auto seen = std::ranges::count_if(traces.requests, [&](const Request& request) {
    return request.start_us >= schema.first_us && request.start_us <= schema.last_us;
  });
  if (seen > 0) {
    warn(fmt::format("{} of the requests are from the time that the model was trained on, which flatters it",
                     with_commas(seen)));
  }
}

void run_evaluate(const EvaluateFlags& flags, const CommonFlags& common) {
  const int64_t horizon_us = parse_duration_us(flags.horizon, "--horizon");
  std::vector<std::string> inputs = flags.inputs.paths();
  inputs.push_back(flags.model);
  require_safe_outputs({flags.predictions, flags.report}, inputs);
  pert::Model model = pert::load(flags.model);
  const Traces traces = flags.inputs.load_traces();
  const Metrics metrics = load_metrics_for(model, flags.inputs, traces);
  model.move_to(take_device(common));
  warn_of_inputs(model.schema, traces, metrics);
  const pert::Evaluation evaluation = pert::evaluate(model, traces, metrics, horizon_us);
  warn_of_apis(evaluation);
  if (horizon_us > 0 && evaluation.stale_requests > 0) {
    warn(fmt::format("{} of the requests have no usable history from {} before them",
                     with_commas(evaluation.stale_requests), flags.horizon));
  }
  if (!flags.predictions.empty()) write_file(flags.predictions, predictions_csv(evaluation, traces));
  if (!flags.report.empty()) write_file(flags.report, latency_report(model, traces, metrics, evaluation));
  if (common.json) return print_json(as_json(evaluation));
  fmt::print("Pinball loss on {}{} (lower is better):\n\n", counted(evaluation.range.size(), "request"),
             horizon_us > 0 ? fmt::format(", predicted {} ahead", flags.horizon) : "");
  print_table(scores_table(evaluation), 1);
}

}  // namespace

Command evaluate_command(const CommonFlags& common) {
  const auto flags = std::make_shared<EvaluateFlags>();
  return {.name = "evaluate",
          .summary = "Score a model on traces, beside two baselines",
          .options = {model_option(flags->model),
                      flags->inputs.traces_option(),
                      flags->inputs.metrics_option(),
                      flags->inputs.columns_option(),
                      flags->inputs.spill_option(),
                      predictions_option(flags->predictions),
                      report_option(flags->report),
                      {"--horizon", &flags->horizon,
                       "Hide this long before each request, such as 1h, from the model and the baselines"}},
          .run = [flags, &common] { run_evaluate(*flags, common); },
          .computes = true};
}

}  // namespace tailgrad
