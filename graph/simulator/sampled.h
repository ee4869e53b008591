#pragma once

#include <array>

#include "graph/simulator/call_plan.h"

namespace tailgrad {

// An API's p50, p95 and p99.
using TrueQuantiles = std::array<double, 3>;

struct SampledTrace {
  int64_t number;  // In order of start.
  std::span<const SimulatedSpan> spans;
  TrueQuantiles truth_ms;  // If asked for.
};

// The sampled engine. Through each interval between scrapes, every server is a processor-sharing queue at the
// steady state of its load, and a traced call draws how many others it shares the cores with. So untraced
// requests cost nothing, and any part of a run can be made alone, on any thread. It points into the scenario.
class SampledRun {
 public:
  SampledRun(const Scenario& scenario, int64_t traces, uint64_t seed);

  int64_t requests() const { return std::llround(requests_before_.back()); }
  int64_t intervals() const { return std::ssize(requests_before_) - 1; }

  // Those with the numbers [begin, end).
  void traces(int64_t begin, int64_t end, bool with_truth,
              FunctionRef<void(const SampledTrace&)> on_trace) const;

  // The readings of the monitored services, by their numbers, at the ends of the intervals [begin, end).
  void scrapes(int64_t begin, int64_t end, FunctionRef<void(size_t, const Scrape&)> on_scrape) const;

  // Of scenario.apis[api], given the load, faults and heaps of that moment. They are ranks among 999
  // requests, so each is exceeded exactly as often as it should be.
  TrueQuantiles true_quantiles_ms(size_t api, int64_t time_us) const;

 private:
  class Interval;

  CallPlan plan_;
  uint64_t seed_;
  std::vector<double> requests_before_;  // By interval, and after the last.
  std::vector<int64_t> traces_before_;
};

}  // namespace tailgrad
