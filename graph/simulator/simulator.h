#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "graph/simulator/scenario.h"

namespace tailgrad {

struct SimulatedSpan {
  const Scenario::Step* step;
  int32_t parent;  // An earlier span of the trace, or -1.
  int64_t start_us;
  int64_t duration_us;
  const Scenario::Replica* replica = nullptr;
  int64_t request_us = 0;  // For a replica: the time on the network before the span, and after it.
  int64_t reply_us = 0;
};

// A reading of one service, in shares of its capacity.
struct Scrape {
  int64_t time_us;
  double cpu;  // Over the interval that ends here.
  double memory;
};

struct Simulation {
  int64_t requests = 0;                      // Traced or not.
  std::vector<std::vector<Scrape>> scrapes;  // By service. Empty for one that is not monitored.
  int64_t last_scrape_us = 0;
};

using OnTrace = FunctionRef<void(std::span<const SimulatedSpan>)>;

// Runs the scenario on its engine, and hands over each traced request. `traces` decides which requests are
// seen and changes nothing else, except that the event engine runs for longer if it has too few.
Simulation simulate(const Scenario& scenario, int64_t traces, uint64_t seed, OnTrace on_trace);

}  // namespace tailgrad
