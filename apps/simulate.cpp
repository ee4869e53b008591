#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "graph/simulator/recording.h"

namespace tailgrad {
namespace {

struct SimulateFlags {
  std::string scenario;
  std::string folder;
  int64_t traces = 0;
};

Recording record(const SimulateFlags& flags, uint64_t seed) {
  const Scenario scenario = built_in_scenario(flags.scenario);
  const int64_t traces = flags.traces > 0 ? flags.traces : scenario.default_traces;
  ProgressBar bar("Simulating");
  return record_simulation(scenario, traces, seed, flags.folder, [&](int64_t done) {
    bar.update(static_cast<double>(done) /
               static_cast<double>(traces * std::max<int64_t>(std::ssize(scenario.settings), 1)));
  });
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
    return print_json({{"simulated", true},
                       {"requests", recording.requests},
                       {"traces", recording.traces},
                       {"spans", recording.spans},
                       {"traces_folder", traces_folder},
                       {"metrics_folder", metrics_folder}});
  }
  fmt::print("Simulated {}. Wrote {} with {} to {}, and CPU and memory to {}\n",
             counted(recording.requests, "request"), counted(recording.traces, "trace"),
             counted(recording.spans, "span"), printable(traces_folder), printable(metrics_folder));
}

}  // namespace

Command simulate_command(const CommonFlags& common) {
  const auto flags = std::make_shared<SimulateFlags>();
  return {
      "simulate",
      "Write the traces and metrics of a simulated application",
      {{"SCENARIO", &flags->scenario, "The application: social-network, face-detect or shop", true},
       {"-o,--output", &flags->folder,
        "The folder that gets traces/ and metrics/, or a folder for each recording", true},
       {"--traces", &flags->traces, "How many requests to trace (default: the scenario's)", false, 1, 1e7}},
      [flags, &common] { print_recording(record(*flags, common.seed), common.json); }};
}

}  // namespace tailgrad
