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
};

// Simulates into folder/traces, as Jaeger's replies, and folder/metrics, as Prometheus's. Fails before it
// starts if either holds anything. Neither appears until both are complete. `progress` is told the traces so
// far. A scenario with settings gets a folder of `traces` traces for each, and no metrics.
Recording record_simulation(const Scenario& scenario, int64_t traces, uint64_t seed,
                            const std::filesystem::path& folder, FunctionRef<void(int64_t)> progress);

}  // namespace tailgrad
