#include "ode/fluid/processor_sharing.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tailgrad::fluid {
namespace {

constexpr double kLeastContention = 1e-3;  // Less than this says nothing about z.
constexpr double kTypicalUtilisation = 0.7;

// Where a rising function passes zero.
template <class Function>
double root_of(const Function& function, double low, double high) {
  for (int step = 0; step < 50; ++step) {
    const double middle = (low + high) / 2;
    (function(middle) < 0 ? low : high) = middle;
  }
  return low;
}

// In an M/M/k queue, by Erlang's formulas. Processor sharing gives the same for any service times.
double population_at(double utilisation, double processors) {
  const double busy = utilisation * processors;
  double blocked = 1;
  for (int n = 1; n <= std::lround(processors); ++n) blocked = busy * blocked / (n + busy * blocked);
  return busy + blocked / (1 - utilisation * (1 - blocked)) * utilisation / (1 - utilisation);
}

// The stays' starts and ends in order of time.
class Sweep {
 public:
  explicit Sweep(Stays stays) : found(stays.size()) {
    for (size_t i = 0; i < stays.size(); ++i) {
      if (stays[i].time.length_us() == 0) continue;
      events_.insert(events_.end(), {{stays[i].time.start_us, 1, i}, {stays[i].time.end_us, -1, i}});
    }
    std::ranges::sort(events_);
    double jobs = 0;
    for (const auto& [time_us, change, stay] : events_) {
      if (change > 0) found[stay] = jobs;
      jobs += change;
    }
  }

  std::vector<double> work(double processors) const {
    std::vector<double> work(found.size());
    double jobs = 0;
    double served = 0;  // To each job that is present.
    int64_t last_us = 0;
    for (const auto& [time_us, change, stay] : events_) {
      if (jobs > 0) served += Interval{last_us, time_us}.seconds() * std::min(1.0, processors / jobs);
      work[stay] -= change * served;
      jobs += change;
      last_us = time_us;
    }
    return work;
  }

  std::vector<double> found;  // By each stay, as it starts.

 private:
  std::vector<std::tuple<int64_t, int, size_t>> events_;
};

// Of the jobs found and the work, relative to its class's mean.
double covariance(Stays stays, std::span<const double> found, std::span<const double> work) {
  std::map<int32_t, std::pair<double, double>> totals;
  for (size_t i = 0; i < stays.size(); ++i) {
    totals[stays[i].job_class].first += work[i];
    ++totals[stays[i].job_class].second;
  }
  double sum = 0;
  for (size_t i = 0; i < stays.size(); ++i) {
    const auto [total, count] = totals[stays[i].job_class];
    if (work[i] > 0) sum += found[i] * (work[i] * count / total - 1);
  }
  return sum;
}

}  // namespace

bool is_sampled(Stays stays) {
  return std::ranges::any_of(stays, [](const auto& stay) { return stay.weight > 1; });
}

double population_of(Stays stays, double seconds) {
  double total = 0;
  for (const auto& stay : stays) total += stay.weight * stay.time.seconds();
  return total / seconds;
}

std::vector<double> work_of(Stays stays, double processors, double seconds) {
  if (std::isinf(processors) || !is_sampled(stays)) return Sweep(stays).work(processors);
  const double population = population_of(stays, seconds);
  const double busy =
      processors * root_of([&](double u) { return population_at(u, processors) - population; }, 0, 1);
  std::vector<double> work;
  for (const auto& stay : stays) work.push_back(population > 0 ? stay.time.seconds() * busy / population : 0);
  return work;
}

double processor_share(double population, double processors, double smoothing) {
  return std::pow(1 + std::pow(population / processors, smoothing), -1 / smoothing);
}

double smoothing_for(double population, double busy, double processors) {
  if (population <= busy * (1 + kLeastContention)) {
    population = population_at(kTypicalUtilisation, processors);
    busy = kTypicalUtilisation * processors;
  }
  return root_of([&](double z) { return population * processor_share(population, processors, z) - busy; },
                 0.5, 10);
}

// Too few processors make crowded jobs seem short, and too many make them seem long.
double estimate_processors(Stays stays) {
  const Sweep sweep(stays);
  const double most = std::ranges::max(sweep.found) + 1;
  double before = HUGE_VAL;
  int last = 0;
  for (int processors = 1; processors < most;
       last = std::exchange(processors, static_cast<int>(std::ceil(processors * 1.15)))) {
    const double excess = covariance(stays, sweep.found, sweep.work(processors));
    if (excess >= 0) return before < excess ? last : processors;
    before = -excess;
  }
  return most;
}

}  // namespace tailgrad::fluid
