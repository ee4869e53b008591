#include "apps/latency.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "apps/printing.h"
#include "autograd/choose_device.h"
#include "graph/summary.h"
#include "graph/times.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad {
namespace {

using Json = nlohmann::ordered_json;

Json scores_json(const std::vector<pert::Score>& scores) {
  Json by_quantile = Json::object();
  for (const pert::Score& score : scores) {
    Json& entry = by_quantile[pert::quantile_name(score.level)];
    entry = {{"pinball_ms", score.pinball_ms}, {"coverage", score.coverage}};
    if (score.level != 0.5) continue;
    entry["mae_ms"] = score.mae_ms;
    entry["mape"] = score.mape;
  }
  return by_quantile;
}

void warn_of_rare_apis(const std::vector<std::string>& names) {
  if (names.empty()) return;
  warn(fmt::format("rough figures for APIs with under {} requests in training: {}", pert::kFewRequests,
                   first_few(names, 4)));
}

}  // namespace

Option model_option(std::string& path) { return {"MODEL", &path, "A file that train wrote", true}; }

Option predictions_option(std::string& path) {
  return {"--predictions", &path, "Write a CSV file with a row for each scored request"};
}

TensorOptions take_device(const CommonFlags& common, const Job& job) {
  if (job.count_on_machine() > 1 && common.device != "cpu") cuda::choose_card(job.own_on_machine());
  const auto [device, description] = choose_device(common.device);
  if (job.is_first()) {
    fmt::print(stderr, "Device: {}{}\n", description,
               job.count() > 1 ? fmt::format(", on the first of {} ranks", job.count()) : "");
  }
  return {.device = device};
}

Metrics load_metrics_for(const pert::Model& model, const InputFlags& inputs, const Traces& traces) {
  const pert::Schema& schema = model.schema;
  if (inputs.metrics.empty()) return {};
  Metrics metrics = inputs.load_metrics(schema.catalog.services);
  if (schema.features.empty()) {
    warn("the model was trained without metrics, so they are not used");
    return {};
  }
  inputs.require_overlap(metrics, traces);
  std::vector<std::string> absent;
  for (const std::string& feature : schema.features) {
    const auto has_it = [&](const pert::Schema::MeasuredService& measured) {
      return !metrics.series(schema.catalog.services[measured.service], feature).changes().empty();
    };
    if (std::ranges::none_of(schema.measured, has_it)) absent.push_back(feature);
  }
  if (!absent.empty()) {
    warn(fmt::format("the model was trained with {}, which these metrics lack for its services",
                     first_few(absent, 4)));
  }
  return metrics;
}

Json as_json(const pert::Evaluation& evaluation) {
  return {{"scored", evaluation.range.size()},
          {"scored_of_unknown_apis", evaluation.unknown_requests},
          {"scored_without_history", evaluation.stale_requests},
          {"horizon_s", static_cast<double>(evaluation.horizon_us) / kMicrosPerSecond},
          {"scores", scores_json(evaluation.model)},
          {"baselines",
           {{"constant", scores_json(evaluation.constant)}, {"rolling", scores_json(evaluation.rolling)}}}};
}

std::vector<std::vector<std::string>> scores_table(const pert::Evaluation& evaluation) {
  std::vector<std::vector<std::string>> rows = {{""}, {"PERT-GNN"}, {"constant"}, {"rolling"}};
  for (size_t column = 0; column < evaluation.model.size(); ++column) {
    const double level = evaluation.model[column].level;
    rows[0].insert(rows[0].end(), {pert::quantile_name(level) + " loss ms", "covers"});
    if (level == 0.5) rows[0].emplace_back("MAPE");
    auto row = rows.begin();
    for (const auto* scores : {&evaluation.model, &evaluation.constant, &evaluation.rolling}) {
      const pert::Score& score = (*scores)[column];
      (++row)->push_back(fmt::format("{:.3f}", score.pinball_ms));
      row->push_back(fmt::format("{:.1f}%", 100 * score.coverage));
      if (level == 0.5) row->push_back(fmt::format("{:.1f}%", 100 * score.mape));
    }
  }
  return rows;
}

std::vector<std::vector<std::string>> drivers_table(std::span<const pert::Driver> drivers, double level) {
  std::vector<std::vector<std::string>> rows = {
      {"driver", "metric", "now", "a rise of", "moves " + pert::quantile_name(level) + " by ms"}};
  for (const auto& [service, metric, value, step, ms] : drivers) {
    rows.push_back({service, metric, fmt::format("{:.4g}", value), fmt::format("{:.3g}", step),
                    fmt::format("{:+.2f}", ms)});
  }
  return rows;
}

void print_outlook(const pert::Outlook& outlook, const std::vector<double>& levels) {
  std::vector<std::vector<std::string>> rows = {{"service", "operation", "trained on"}};
  for (const double level : levels) rows[0].push_back(pert::quantile_name(level) + " ms");
  std::vector<pert::Outlook::Api> apis = outlook.apis;
  std::ranges::stable_sort(apis, std::greater{}, &pert::Outlook::Api::trained_on);
  for (const pert::Outlook::Api& api : apis) {
    rows.push_back({api.service, api.operation, with_commas(api.trained_on)});
    for (const double ms : api.quantiles_ms) rows.back().push_back(fmt::format("{:.2f}", ms));
  }
  print_table(rows, 2);
}

void warn_of_apis(const pert::Outlook& outlook) {
  std::vector<std::string> rare;
  for (const pert::Outlook::Api& api : outlook.apis) {
    if (api.trained_on < pert::kFewRequests) rare.push_back(api.service + ' ' + api.operation);
  }
  warn_of_rare_apis(rare);
}

void warn_of_apis(const pert::Evaluation& evaluation) {
  warn_of_rare_apis(evaluation.rare_apis);
  if (evaluation.unknown_requests == 0) return;
  warn(fmt::format(
      "{} of the scored requests are of APIs that the model had not seen, and were predicted from "
      "recent latency alone",
      with_commas(evaluation.unknown_requests)));
}

}  // namespace tailgrad
