#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/fluid/answers.h"
#include "apps/fluid/flags.h"
#include "apps/printing.h"
#include "ode/fluid/shares.h"

namespace tailgrad {
namespace {

using namespace fluid;

struct PredictFlags {
  std::string model;
  std::vector<std::string> weights;
  double rate = 0;
  SolverFlag solver;
};

// A group that is not mentioned keeps the base's weights.
Setting setting_of(const PredictFlags& flags, const Network& network) {
  std::vector<double> weights = network.base.shares;
  std::vector<bool> given(weights.size());
  for (const auto& [name, weight] : parse_amounts(flags.weights, "--weights")) {
    const int32_t share = network.queues[replica_named(network, name)].share;
    weights[share] = weight;
    given[share] = true;
  }
  const std::vector<int32_t> replicas = network.replicas();
  for (const Group& group : network.groups) {
    for (int32_t i = group.first + 1; i < group.first + group.size; ++i) {
      require(given[i] == given[i - 1], "--weights lacks {}: give every replica of a group, with 0 for none",
              network.queues[replicas[given[i] ? i - 1 : i]].name);
    }
  }
  return {flags.rate > 0 ? flags.rate : network.base.rate, normalised(network.groups, std::move(weights))};
}

void run(const PredictFlags& flags, const CommonFlags& common) {
  const auto model = load(flags.model, fluid_device(common));
  model->solver = flags.solver.chosen();
  const Network& network = model->network();
  const Setting setting = setting_of(flags, network);
  const Prediction predicted = model->predict(setting);
  const std::vector<std::string> outside = warn_of_extrapolation(*model, setting);
  if (!predicted.settled)
    warn("the model's state has not settled: fit a variant that includes the fluid model");

  if (common.json) {
    nlohmann::ordered_json result = {{"rate", setting.rate},
                                     {"weights", by_replica(network, setting.shares)},
                                     {"in_system", predicted.in_system},
                                     {"queues", by_queue(network, predicted.queues)}};
    for (size_t i = 0; i < kLevels.size(); ++i)
      result[percentile_name(kLevels[i]) + "_ms"] = 1000 * predicted.percentiles[i];
    result["outside_recorded"] = outside;
    return print_json(result);
  }
  std::vector<std::vector<std::string>> rows = {{"queue", "share", "busy", "requests"}};
  for (size_t i = 0; i < network.queues.size(); ++i) {
    const Queue& queue = network.queues[i];
    rows.push_back({queue.name,
                    queue.share == kNone ? "" : fmt::format("{:.2f}", setting.shares[queue.share]),
                    queue.is_delay() ? "" : fmt::format("{:.0f}%", 100 * predicted.utilisations[i]),
                    fmt::format("{:.3f}", predicted.queues[i])});
  }
  print_table(rows, 1);
  fmt::print("\nAt {:.4g} requests a second: {:.3f} in the system", setting.rate, predicted.in_system);
  for (size_t i = 0; i < kLevels.size(); ++i)
    fmt::print(", {} {:.1f} ms", percentile_name(kLevels[i]), 1000 * predicted.percentiles[i]);
  fmt::print("\n");
}

}  // namespace

Command fluid_predict_command(const CommonFlags& common) {
  const auto flags = std::make_shared<PredictFlags>();
  return {"fluid predict",
          "Predict populations and percentiles at some weights",
          {fluid_model_option(flags->model),
           {.names = "--weights",
            .target = &flags->weights,
            .help = "NAME=W,...: in any unit (default: the base recording's)",
            .one_value = true},
           rate_option(flags->rate),
           flags->solver.option()},
          [flags, &common] { run(*flags, common); },
          true};
}

}  // namespace tailgrad
