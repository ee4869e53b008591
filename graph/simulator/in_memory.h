#pragma once

#include "graph/metrics.h"
#include "graph/traces.h"

namespace tailgrad {

struct SimulatedData {
  Traces traces;
  Metrics metrics;  // cpu and memory
};

// `seconds` of small-social-network with no files in between, for tests and benchmarks. A run takes
// time by its length, at 45 requests a second, and not by its traces.
SimulatedData simulated_data(int64_t traces, double seconds, uint64_t seed = 0);

}  // namespace tailgrad
