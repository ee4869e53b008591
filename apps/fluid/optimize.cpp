#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/fluid/answers.h"
#include "apps/fluid/flags.h"
#include "apps/fluid/report.h"
#include "apps/outputs.h"
#include "apps/printing.h"
#include "base/files.h"
#include "ode/fluid/balancer_config.h"

namespace tailgrad {
namespace {

using namespace fluid;

constexpr double kWidestDefaultMargin = 0.15;

struct OptimizeFlags {
  std::string model, format, report;
  GoalFlags goal;
  SolverFlag solver;
  double margin = 0;
  bool has_margin = false;
};

std::vector<std::string> describe(const Optimum& optimum, const Goal& goal) {
  const std::string name = percentile_name(goal.level);
  std::vector<std::string> sentences = {
      fmt::format("At {:.4g} requests a second, these weights give a {} of {:.1f} ms{}.", goal.rate, name,
                  1000 * optimum.outcome.percentile,
                  goal.costs.empty() ? "" : fmt::format(" and a cost of {:.4g}", optimum.outcome.cost))};
  if (!optimum.feasible) {
    sentences.push_back(fmt::format("Infeasible: no weights keep {} within {:g} ms, and these come closest.",
                                    name, 1000 * goal.limit));
  } else if (!goal.costs.empty() && std::isfinite(goal.limit) && goal.margin > 0) {
    sentences.push_back(
        fmt::format("They aim {:.1f}% below the limit of {:g} ms, to allow for the model's error (--margin).",
                    100 * goal.margin, 1000 * goal.limit));
  }
  return sentences;
}

void run(const OptimizeFlags& flags, const CommonFlags& common) {
  require_safe_outputs({flags.report}, {flags.model});
  const auto model = load(flags.model, fluid_device(common));
  model->solver = flags.solver.chosen();
  const Network& network = model->network();
  Goal goal = flags.goal.goal_for(network);
  goal.margin = flags.has_margin ? flags.margin : std::min(model->p95_error, kWidestDefaultMargin);
  const Optimum optimum = optimize(*model, goal);
  const Setting setting{goal.rate, optimum.outcome.shares};
  const Prediction predicted = model->predict(setting);
  const std::vector<std::string> outside = warn_of_extrapolation(*model, setting);
  const std::string config =
      flags.format.empty() ? "" : balancer_config(network, optimum.weights, flags.format);
  if (flags.format == "haproxy" && config.contains('%'))
    warn(
        "HAProxy allows only letters, digits and -_.: in a name, and others are written as %XX: put in your "
        "own names");

  const std::vector<std::string> sentences = describe(optimum, goal);
  Table table = {{"replica", "weight", "busy", "requests"}};
  nlohmann::ordered_json integers;
  for (const int32_t queue : network.replicas()) {
    const int weight = optimum.weights[network.queues[queue].share];
    integers[network.queues[queue].name] = weight;
    table.push_back({network.queues[queue].name, std::to_string(weight),
                     fmt::format("{:.0f}%", 100 * predicted.utilisations[queue]),
                     fmt::format("{:.3f}", predicted.queues[queue])});
  }
  if (!flags.report.empty())
    write_file(flags.report, optimum_report(sentences, table, *model, goal, optimum));

  if (common.json) {
    nlohmann::ordered_json result = {{"weights", by_replica(network, setting.shares)},
                                     {"integer_weights", integers},
                                     {"cost", optimum.outcome.cost},
                                     {"p95_ms", 1000 * predicted.percentiles[kP95]},
                                     {"feasible", optimum.feasible},
                                     {"rate", goal.rate},
                                     {"margin", goal.margin},
                                     {"outside_recorded", outside}};
    result[percentile_name(goal.level) + "_ms"] = 1000 * optimum.outcome.percentile;
    if (!config.empty()) result["config"] = config;
    return print_json(result);
  }
  // A configuration stands alone on standard output, ready to be piped.
  if (config.empty()) print_table(table, 1);
  fmt::print("{}", config.empty() ? "\n" : config);
  for (const std::string& sentence : sentences)
    fmt::print(config.empty() ? stdout : stderr, "{}\n", sentence);
}

}  // namespace

Command fluid_optimize_command(const CommonFlags& common) {
  const auto flags = std::make_shared<OptimizeFlags>();
  std::vector<Option> options = flags->goal.options();
  options.insert(options.end(), {fluid_model_option(flags->model),
                                 {.names = "--margin",
                                  .target = &flags->margin,
                                  .help = "The share of the limit to keep free (default: the model's error)",
                                  .max = 0.9,
                                  .given = &flags->has_margin},
                                 {.names = "--format",
                                  .target = &flags->format,
                                  .help = "Print the weights for a load balancer",
                                  .choices = {"haproxy", "nginx", "istio"}},
                                 flags->solver.option(),
                                 report_option(flags->report)});
  return {"fluid optimize", "Find the cheapest weights that keep a latency limit, or the fastest", options,
          [flags, &common] { run(*flags, common); }, true};
}

}  // namespace tailgrad
