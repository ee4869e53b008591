#include "graph/simulator/arrivals.h"

#include "graph/simulator/conditions.h"

namespace tailgrad {

std::vector<Arrival> draw_arrivals(const Scenario& scenario, int64_t traces, uint64_t seed) {
  Random random(seed);
  const double warm_up_s = kUntracedIntervals * scenario.scrape_interval_s;
  std::vector<Arrival> arrivals;
  int64_t candidates = 0;
  Load load(scenario, 1);
  for (int64_t whole = 0; static_cast<double>(whole) < scenario.duration_s || candidates < traces; ++whole) {
    const auto second = static_cast<double>(whole);
    const double gap_s = 1 / load.next_rate(random);
    double time_s = second;
    while ((time_s += random.exponential(gap_s)) < second + 1) {
      arrivals.push_back({time_s, false});
      candidates += time_s > warm_up_s ? 1 : 0;
    }
  }
  // Selection sampling: every set of that size is equally likely.
  for (auto arrival = arrivals.end() - candidates; traces > 0; ++arrival, --candidates) {
    arrival->traced = random.below(candidates) < traces;
    traces -= arrival->traced ? 1 : 0;
  }
  return arrivals;
}

}  // namespace tailgrad
