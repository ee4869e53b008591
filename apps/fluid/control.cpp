#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/fluid/answers.h"
#include "apps/fluid/flags.h"
#include "apps/printing.h"
#include "graph/times.h"
#include "ode/fluid/control/controller.h"

namespace tailgrad {
namespace {

using namespace fluid;

constexpr std::array<std::string_view, 4> kActionNames{"hold", "keep", "move", "revert"};

struct ControlFlags {
  ControlSettings settings;
  std::vector<std::string> costs, processors;
  std::string limit, state;
  std::string interval = "60s";
  std::string settle = "10s";
  int64_t steps = 0;
  SolverFlag solver;
};

ControlSettings settings_of(const ControlFlags& flags) {
  ControlSettings settings = flags.settings;
  std::ranges::sort(settings.backends);
  settings.backends.erase(std::ranges::unique(settings.backends).begin(), settings.backends.end());
  settings.state = flags.state;
  settings.interval = std::chrono::microseconds(parse_duration_us(flags.interval, "--interval"));
  settings.settle = std::chrono::microseconds(parse_duration_us(flags.settle, "--settle"));
  if (settings.interval < std::chrono::seconds(1)) throw UsageError("--interval: must be at least 1s");
  if (flags.state.empty()) throw UsageError("--state: must name a file");
  Policy& policy = settings.policy;
  policy.costs = parse_amounts(flags.costs, "--cost", false);
  policy.processors = parse_processors(flags.processors);
  parse_limit(flags.limit, policy.goal);
  policy.solver = flags.solver.chosen();
  return settings;
}

void print_as_json(const ControlStep& step, const Goal& goal) {
  const Decision& decision = step.decision;
  const std::string percentile = percentile_name(goal.level) + "_ms";
  nlohmann::ordered_json line = {{"step", step.number},
                                 {"time", format_time(step.time_us)},
                                 {"action", kActionNames.at(std::to_underlying(decision.action))},
                                 {"reason", decision.reason},
                                 {"applied", step.applied},
                                 {"weights", step.weights}};
  if (step.requests > 0)
    line.update({{"requests", step.requests}, {"rate", step.rate}, {percentile, 1000 * step.percentile}});
  if (!decision.weights.empty()) line["new_weights"] = decision.weights;
  if (decision.predicted)
    line["predicted"] = {{"cost", decision.predicted->cost},
                         {percentile, 1000 * decision.predicted->percentile}};
  fmt::print("{}\n", line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void print_as_text(const ControlStep& step, const Goal& goal) {
  const Decision& decision = step.decision;
  std::string line = fmt::format("{} step {}: ", format_time(step.time_us), step.number);
  if (step.requests > 0) {
    line += fmt::format("{} {:.0f} ms at {:.4g} requests a second. ", percentile_name(goal.level),
                        1000 * step.percentile, step.rate);
  }
  line += fmt::format("{}{}: {}.", step.applied || decision.weights.empty() ? "" : "would ",
                      kActionNames.at(std::to_underlying(decision.action)), decision.reason);
  for (const auto& [id, weight] : decision.weights)
    line += fmt::format(" {} {} -> {}", id, step.weights.at(id), weight);
  fmt::print("{}\n", printable(line));
}

// It is no error, since that server may only be down.
void warn_of_unknown_names(const std::map<std::string, double>& amounts, std::string_view flag,
                           std::span<const Server> servers) {
  for (const auto& [name, amount] : amounts) {
    const auto is_named = [&](const Server& server) { return name == server.name || name == server.id(); };
    if (!name.empty() && std::ranges::none_of(servers, is_named))
      warn(fmt::format("{} names {}, which is not among the servers that take traffic now", flag, name));
  }
}

void run(const ControlFlags& flags, const CommonFlags& common) {
  const ControlSettings settings = settings_of(flags);
  Controller controller(settings);
  const std::vector<Server> servers = controller.balanced_servers();
  warn_of_unknown_names(settings.policy.costs, "--cost", servers);
  warn_of_unknown_names(settings.policy.processors, "--processors", servers);
  fmt::print(stderr, "Each step waits {} and watches for {}. {}\n", flags.settle, flags.interval,
             settings.apply ? "Weights will be changed." : "Without --apply, no weight is changed.");
  for (int64_t done = 0; flags.steps == 0 || done < flags.steps; ++done) {
    (common.json ? print_as_json : print_as_text)(controller.step(), settings.policy.goal);
    require(std::fflush(stdout) == 0, "cannot write to standard output");
  }
}

}  // namespace

Command fluid_control_command(const CommonFlags& common) {
  const auto flags = std::make_shared<ControlFlags>();
  ControlSettings& settings = flags->settings;
  Policy& policy = settings.policy;
  std::vector<Option> options = {
      {"LOGS", &settings.logs, "Files or folders to which logs or traces are being added", true},
      {"--socket", &settings.socket, "HAProxy's stats socket: a path, or HOST:PORT", true},
      {.names = "--backend",
       .target = &settings.backends,
       .help = "The backend whose servers to weigh. It may repeat",
       .required = true,
       .one_value = true},
      {"--state", &flags->state, "The file in which to keep what was learned", true},
      {"--limit", &flags->limit, "Such as p95=550ms", true},
      {.names = "--cost",
       .target = &flags->costs,
       .help = "NAME=C,...: the cost of a request's being at each server (default: minimise the percentile)",
       .one_value = true},
      {"--apply", &settings.apply, "Change the weights, and do not only print them"},
      {"--interval", &flags->interval, "How long each step measures"},
      {"--settle", &flags->settle, "How long each step waits before that"},
      {"--steps", &flags->steps, "Stop after so many (default: never)", false, 1, 1e15},
      {"--max-step", &policy.longest_step, "The most that a server's share moves in a step", false, 0.02, 1},
      {"--floor", &policy.goal.floor, "The least share of each server", false, 0.001, 0.5},
      {"--margin", &policy.goal.margin, "The share of the limit to keep free", false, 0, 0.9},
      processors_option(flags->processors),
      flags->solver.option()};
  options.append_range(reading_options(settings.reading));
  return {"fluid control", "Keep a running HAProxy at the cheapest weights that keep a latency limit",
          options, [flags, &common] { run(*flags, common); }};
}

}  // namespace tailgrad
