#pragma once

#include <cstdint>
#include <filesystem>

#include "base/function_ref.h"
#include "graph/simulator/scenario.h"

namespace tailgrad {

struct Recording {
  std::filesystem::path traces_folder;
  std::filesystem::path metrics_folder;
  int64_t requests = 0;
  int64_t traces = 0;
  int64_t spans = 0;
  std::vector<std::filesystem::path> setting_folders;  // In place of the other two.
  std::filesystem::path truth_file;
};

// Simulates into folder/traces and folder/metrics, and `with_truth` writes each trace's true quantiles to
// folder/truth.csv. Fails before it starts if any holds anything. None appears until all are complete.
// `progress` is told the traces so far. A scenario with settings gets a folder of `traces` traces for each,
// and no metrics.
Recording record_simulation(const Scenario& scenario, int64_t traces, uint64_t seed,
                            const std::filesystem::path& folder, FunctionRef<void(int64_t)> progress,
                            bool with_truth = false);

}  // namespace tailgrad
