#pragma once

#include <cstdint>
#include <vector>

#include "graph/simulator/scenario.h"

namespace tailgrad {

struct Arrival {
  double time_s;
  bool traced;
};

// A Poisson process whose rate follows the scenario's cycle and a slow random drift. Exactly `traces` of the
// requests are traced. The scenario is run for longer if it has too few.
std::vector<Arrival> draw_arrivals(const Scenario& scenario, int64_t traces, uint64_t seed);

}  // namespace tailgrad
