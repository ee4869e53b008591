#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "apps/amounts.h"
#include "apps/commands.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "graph/simulator/recording.h"
#include "graph/simulator/scenario_file.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

struct SimulateFlags {
  std::string scenario;
  std::string folder;
  int64_t traces = 0;
  std::string duration;
  std::vector<std::string> scales;
  bool truth = false;
  bool print_scenario = false;
};

double seconds_to_simulate(const std::string& duration) {
  const double seconds = static_cast<double>(parse_duration_us(duration, "--duration")) / kMicrosPerSecond;
  if (seconds > 0 && seconds <= kLongestRunS) return seconds;
  throw UsageError(fmt::format("--duration: must be above 0 and at most {} days", kLongestRunS / 86'400));
}

Scenario chosen_scenario(const SimulateFlags& flags) {
  Scenario scenario = load_scenario(flags.scenario);
  if (flags.traces > 0) scenario.default_traces = flags.traces;
  if (!flags.duration.empty()) scenario.duration_s = seconds_to_simulate(flags.duration);
  for (const auto& [service, factor] : parse_amounts(flags.scales, "--scale")) {
    scenario = with_capacity(std::move(scenario), service, factor);
  }
  return scenario;
}

Recording record(const SimulateFlags& flags, uint64_t seed) {
  if (flags.folder.empty()) throw UsageError("--output is required (see 'tailgrad simulate --help')");
  const Scenario scenario = chosen_scenario(flags);
  const int64_t traces = scenario.default_traces;
  ProgressBar bar("Simulating");
  return record_simulation(
      scenario, traces, seed, flags.folder,
      [&](int64_t done) {
        bar.update(static_cast<double>(done) /
                   static_cast<double>(traces * std::max<int64_t>(std::ssize(scenario.settings), 1)));
      },
      flags.truth);
}

void print_settings(const Recording& recording, bool as_json) {
  const std::vector<std::string> folders(recording.setting_folders.begin(), recording.setting_folders.end());
  if (as_json) {
    return print_json({{"simulated", true},
                       {"requests", recording.requests},
                       {"traces", recording.traces},
                       {"spans", recording.spans},
                       {"recordings", folders}});
  }
  fmt::print("Simulated {} settings of the weights. Wrote {} to {} and the folders beside it\n",
             folders.size(), counted(recording.traces, "trace"), printable(folders[0]));
}

void print_recording(const Recording& recording, bool as_json) {
  if (!recording.setting_folders.empty()) return print_settings(recording, as_json);
  const std::string traces_folder = recording.traces_folder;
  const std::string metrics_folder = recording.metrics_folder;
  if (as_json) {
    nlohmann::ordered_json result = {
        {"simulated", true},        {"requests", recording.requests}, {"traces", recording.traces},
        {"spans", recording.spans}, {"traces_folder", traces_folder}, {"metrics_folder", metrics_folder}};
    if (!recording.truth_file.empty()) result["truth_file"] = recording.truth_file;
    return print_json(result);
  }
  fmt::print("Simulated {}. Wrote {} with {} to {}, and CPU and memory to {}\n",
             counted(recording.requests, "request"), counted(recording.traces, "trace"),
             counted(recording.spans, "span"), printable(traces_folder), printable(metrics_folder));
  if (!recording.truth_file.empty())
    fmt::print("The true quantiles are in {}\n", printable(recording.truth_file.string()));
}

}  // namespace

Command simulate_command(const CommonFlags& common) {
  const auto flags = std::make_shared<SimulateFlags>();
  return {
      "simulate",
      "Write the traces and metrics of a simulated application",
      {{"SCENARIO", &flags->scenario,
        fmt::format("A scenario file, or one of {}", fmt::join(kBuiltInScenarios, ", ")), true},
       {"-o,--output", &flags->folder,
        "The folder that gets traces/ and metrics/, or a folder for each recording"},
       {"--traces", &flags->traces, "How many requests to trace (default: the scenario's)", false, 1, 1e7},
       {"--duration", &flags->duration, "How long to simulate, such as 6h (default: the scenario's)"},
       {.names = "--scale",
        .target = &flags->scales,
        .help = "SERVICE=FACTOR: give a service that many times its cores",
        .one_value = true},
       {"--truth", &flags->truth, "Also write truth.csv: the true quantiles at each traced request"},
       {"--print-scenario", &flags->print_scenario,
        "Print the scenario as a file to edit, and simulate nothing"}},
      [flags, &common] {
        if (flags->print_scenario) return fmt::print("{}", format_scenario(chosen_scenario(*flags)));
        print_recording(record(*flags, common.seed), common.json);
      }};
}

}  // namespace tailgrad
