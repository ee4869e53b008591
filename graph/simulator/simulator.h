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

// What cAdvisor would report of one service.
struct Scrape {
  int64_t time_us;
  double cpu_seconds;  // So far.
  double memory_bytes;
};

struct Simulation {
  int64_t requests = 0;                      // Traced or not.
  std::vector<std::vector<Scrape>> scrapes;  // By service, of its first replica.
};

// Runs the scenario event by event, and hands over each traced request as its last span ends. `traces`
// decides which requests are seen and, unless the scenario has too few, changes nothing else.
Simulation simulate(const Scenario& scenario, int64_t traces, uint64_t seed,
                    FunctionRef<void(std::span<const SimulatedSpan>)> on_trace);

}  // namespace tailgrad
