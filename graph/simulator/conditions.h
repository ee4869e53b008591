#pragma once

#include "graph/simulator/call_plan.h"

// What changes slowly in a simulation: the load, faults and heaps.
namespace tailgrad {

// Nothing is traced until the metrics have begun.
inline constexpr int kUntracedIntervals = 2;

// Requests a second: the scenario's rhythm times a slow random drift.
class Load {
 public:
  Load(const Scenario& scenario, double step_s) : scenario_(scenario), step_s_(step_s) {}

  double next_rate(Random& random);

 private:
  const Scenario& scenario_;
  double step_s_;
  double time_s_ = 0;
  double drift_ = 0;  // An Ornstein-Uhlenbeck process.
};

// Of one service, through one interval between scrapes.
struct Condition {
  double background_cores = 0;  // On each replica.
  double slowness = 1;
  double errors = 0;
  double misses = 1;
  double memory = 0;  // The share in use.
};

// By service. Heaps fill with the `requests` so far.
std::vector<Condition> conditions_at(const CallPlan& plan, double time_s, double requests, uint64_t seed);

inline double call_probability(const CallPlan::Call& call, const std::vector<Condition>& conditions) {
  return call.step->probability * (call.cache < 0 ? 1 : conditions[call.cache].misses);
}

}  // namespace tailgrad
