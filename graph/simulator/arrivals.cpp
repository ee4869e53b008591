#include "graph/simulator/arrivals.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.h"

namespace tailgrad {
namespace {

constexpr double kDriftMemoryS = 180;

}  // namespace

std::vector<Arrival> draw_arrivals(const Scenario& scenario, int64_t traces, uint64_t seed) {
  Random random(seed);
  // Nothing is traced until two scrapes have given a first rate.
  const double warm_up_s = 2 * scenario.scrape_interval_s;
  std::vector<Arrival> arrivals;
  int64_t candidates = 0;
  double drift = 0;  // An Ornstein-Uhlenbeck process, stepped once a second.
  for (int64_t whole = 0; static_cast<double>(whole) < scenario.duration_s || candidates < traces; ++whole) {
    const auto second = static_cast<double>(whole);
    drift += -drift / kDriftMemoryS + scenario.load_drift * std::sqrt(2 / kDriftMemoryS) * random.normal();
    const double cycle =
        1 - scenario.load_swing * std::cos(2 * std::numbers::pi * second / scenario.load_period_s);
    const double gap_s = 1 / (scenario.requests_per_s * cycle * std::clamp(1 + drift, 0.7, 1.3));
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
