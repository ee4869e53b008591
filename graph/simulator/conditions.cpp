#include "graph/simulator/conditions.h"

#include <algorithm>

namespace tailgrad {
namespace {

constexpr double kEmptyHeap = 0.3;  // Shares of a service's memory.
constexpr double kCrowdedHeap = 0.6;
constexpr double kFullHeap = 0.95;
constexpr double kSlowdownWhenFull = 2;

// Its mean over a period is 1.
double rhythm_at(const Scenario& scenario, double time_s) {
  const std::vector<double>& points = scenario.rhythm;
  if (points.empty()) return 1;
  const auto count = static_cast<double>(points.size());
  const double place = time_s / scenario.load_period_s * count;
  const auto before = static_cast<size_t>(place);
  return std::lerp(points[before % points.size()], points[(before + 1) % points.size()],
                   place - std::floor(place)) *
         count / std::ranges::fold_left(points, 0.0, std::plus());
}

// From 0 to 1. Time is cut into slots as long as the fault, and each slot's own draws say whether one starts
// in it, so any moment can be looked up with no state.
double severity_at(const Scenario::Fault& fault, double time_s, uint64_t key) {
  if (fault.every_s == 0) return time_s >= fault.at_s && time_s < fault.at_s + fault.duration_s ? 1 : 0;
  const double place = time_s / fault.duration_s;
  double severity = 0;
  for (auto slot = static_cast<int64_t>(place) - 2; static_cast<double>(slot) <= place; ++slot) {
    Random random(mix_keys(key, slot));
    if (!happens(random, fault.duration_s / fault.every_s)) continue;
    const double age = place - static_cast<double>(slot) - random.uniform();
    if (age >= 0 && age < random.uniform(0.5, 1.5)) severity = std::max(severity, random.uniform(0.4, 1));
  }
  return severity;
}

}  // namespace

double Load::next_rate(Random& random) {
  const double kept = std::exp(-step_s_ / scenario_.load_drift_s);
  drift_ = kept * drift_ + scenario_.load_drift * std::sqrt(1 - kept * kept) * random.normal();
  const double rhythm = rhythm_at(scenario_, std::exchange(time_s_, time_s_ + step_s_));
  return scenario_.requests_per_s * rhythm * std::clamp(1 + drift_, 0.7, 1.3);
}

std::vector<Condition> conditions_at(const CallPlan& plan, double time_s, double requests, uint64_t seed) {
  const double rhythm = rhythm_at(plan.scenario, time_s);
  std::vector<Condition> conditions(plan.scenario.services.size());
  for (size_t number = 0; number < conditions.size(); ++number) {
    const Scenario::Service& service = plan.scenario.services[number];
    Condition& condition = conditions[number];
    condition.background_cores = service.background_cores * rhythm;
    Random keys(mix_keys(seed, 2, number));
    double heap = kEmptyHeap;
    if (service.leak_kib > 0) {
      const double calls =
          requests * plan.calls_per_request[number] / static_cast<double>(plan.servers_of(number).size());
      heap += std::fmod(
          keys.uniform(0, kFullHeap - kEmptyHeap) + calls * service.leak_kib / (1024 * service.memory_mib),
          kFullHeap - kEmptyHeap);
      condition.slowness =
          std::lerp(1.0, kSlowdownWhenFull, std::max(heap - kCrowdedHeap, 0.0) / (kFullHeap - kCrowdedHeap));
    }
    double hits = service.hit_rate;
    for (const Scenario::Fault& fault : service.faults) {
      const double severity = severity_at(fault, time_s, keys.bits());
      condition.background_cores += severity * fault.background_cores;
      condition.slowness *= 1 + severity * (fault.slowness - 1);
      condition.errors += (1 - condition.errors) * severity * fault.errors;
      hits *= 1 - severity * fault.cache_loss;
    }
    condition.misses = 1 - hits;
    // A cache's entries take up what its heap leaves, as far as it is warm.
    condition.memory = heap + (kFullHeap - heap) * hits;
  }
  return conditions;
}

}  // namespace tailgrad
