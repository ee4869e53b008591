#include "apps/fluid/flags.h"

#include <algorithm>

#include "apps/outputs.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "autograd/choose_device.h"

namespace tailgrad {

std::map<std::string, double> parse_processors(std::span<const std::string> lists) {
  auto processors = parse_amounts(lists, "--processors", false);
  for (const auto& [name, count] : processors) {
    if (count <= 0 || count > 1e5)
      throw UsageError("--processors: a count must be above 0 and at most 100000");
  }
  return processors;
}

void parse_limit(std::string_view text, fluid::Goal& goal) {
  const auto [level, seconds] = parse_limit(text);
  goal.level = level;
  goal.limit = seconds;
}

Option processors_option(std::vector<std::string>& lists) {
  return {.names = "--processors",
          .target = &lists,
          .help = "K or NAME=K,...: of each pod (default: estimated)",
          .one_value = true};
}

std::vector<Option> reading_options(fluid::ReadSettings& reading) {
  return {
      {"--replica-by", &reading.replica_attribute, "The tag or column that tells a service's replicas apart"},
      {"--sample-rate", &reading.sample_rate,
       "The share of requests that were recorded (default: as the traces say, or 1)", false, 1e-9, 1}};
}

std::vector<Option> RecordingFlags::options() {
  std::vector<Option> all = {
      {"RECORDING", &paths,
       "Traces or access logs at one setting of the weights: a file, folder or archive each", true},
      {"--base", &base, "The recording that gives the fluid model (default: the latest)"},
      {.names = "--replicas",
       .target = &replicas,
       .help = "A,B...: one balanced group (default: each service's versions, or else its instances)",
       .one_value = true},
      processors_option(processors),
      {"--phases", &phases, "Of each class's service time", false, 1, 10}};
  all.append_range(reading_options(reading));
  return all;
}

fluid::Extraction RecordingFlags::extract() const {
  fluid::ExtractSettings settings{.processors = parse_processors(processors), .phases = phases};
  for (const std::string& group : replicas) settings.groups.push_back(split_list(group));
  std::vector<std::string> all;
  const auto place_of = [&](const std::string& path) -> size_t {
    return std::ranges::find_if(all, [&](const std::string& other) { return is_same_file(path, other); }) -
           all.begin();
  };
  for (const std::string& path : paths) {
    if (place_of(path) == all.size()) all.push_back(path);
  }
  if (!base.empty()) settings.base = place_of(base);
  if (settings.base == all.size()) all.push_back(base);

  ProgressBar bar("Reading recordings");
  const ReadListener listener{.warning = [&](const std::string& message) {
    bar.erase();
    warn(message);
  }};
  std::vector<fluid::Recording> recordings;
  for (const std::string& path : all) {
    bar.update(static_cast<double>(recordings.size()) / static_cast<double>(all.size()));
    recordings.push_back(fluid::read_recording(path, reading, listener));
  }
  return fluid::extract(recordings, settings);
}

std::vector<Option> GoalFlags::options() {
  return {{.names = "--cost",
           .target = &costs,
           .help = "NAME=C,...: the cost of a request's being at each replica",
           .one_value = true},
          {"--limit", &limit, "Such as p95=550ms"},
          rate_option(rate)};
}

fluid::Goal GoalFlags::goal_for(const fluid::Network& network) const {
  fluid::Goal goal{rate > 0 ? rate : network.base.rate};
  for (const auto& [name, cost] : parse_amounts(costs, "--cost")) {
    goal.costs.resize(network.queues.size());
    const auto queue = std::ranges::find(network.queues, name, &fluid::Queue::name);
    goal.costs[queue != network.queues.end() ? queue - network.queues.begin()
                                             : fluid::replica_named(network, name)] = cost;
  }
  if (!limit.empty()) parse_limit(limit, goal);
  return goal;
}

Option SolverFlag::option() {
  return {.names = "--solver",
          .target = &name,
          .help = "How to find the steady state. auto takes newton for large models",
          .choices = {"auto", "rk45", "newton"}};
}

fluid::Solver SolverFlag::chosen() const {
  using enum fluid::Solver;
  return name == "rk45" ? rk45 : name == "newton" ? newton : automatic;
}

Option rate_option(double& rate) {
  return {"--rate", &rate, "Requests a second (default: the base recording's)", false, 1e-6, 1e12};
}

Option fluid_model_option(std::string& path) { return {"MODEL", &path, "From 'tailgrad fluid fit'", true}; }

Device fluid_device(const CommonFlags& common) {
  if (common.device != "cuda") return Device::cpu;
  const auto [device, description] = choose_device(common.device);
  fmt::print(stderr, "Computing on {}\n", printable(description));
  return device;
}

}  // namespace tailgrad
