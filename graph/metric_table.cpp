#include "graph/metric_table.h"

#include <algorithm>
#include <cmath>

#include "graph/times.h"

namespace tailgrad {
namespace {

using Sample = MetricSeries::Sample;
using Samples = std::vector<Sample>;

// Leaves out missing values, and is missing if all are.
class Total {
 public:
  void add(double value) {
    if (!std::isfinite(value)) return;
    sum_ += value;
    mean_ += (value - mean_) / ++count_;  // Exact when all are equal.
  }
  double sum() const { return count_ > 0 ? sum_ : NAN; }
  double mean() const { return count_ > 0 ? mean_ : NAN; }

 private:
  double sum_ = 0;
  double mean_ = 0;
  int count_ = 0;
};

Samples one_sample_a_time(Samples samples) {
  // Files give long sorted runs, on which merging is quicker than partitioning.
  std::ranges::stable_sort(samples, {}, [](const Sample& sample) {
    return std::pair(sample.time_us, std::isnan(sample.value) ? HUGE_VAL : sample.value);
  });
  Samples merged;
  for (auto sample = samples.begin(); sample != samples.end();) {
    const int64_t time_us = sample->time_us;
    Total total;
    for (; sample != samples.end() && sample->time_us == time_us; ++sample) total.add(sample->value);
    merged.push_back({time_us, total.mean()});
  }
  return merged;
}

// A counter that falls has started again from zero.
Samples rates_of(const Samples& counts) {
  Samples rates;
  const Sample* previous = nullptr;
  for (const Sample& count : counts) {
    double rate = NAN;
    if (previous != nullptr) {
      const double increase = count.value < previous->value ? count.value : count.value - previous->value;
      rate = increase * kMicrosPerSecond / static_cast<double>(count.time_us - previous->time_us);
    }
    rates.push_back({count.time_us, rate});
    if (!std::isnan(count.value)) previous = &count;
  }
  return rates;
}

// Members need not be sampled at the same instants. Each counts until it is half a step late, so a pod or
// container that has gone is not counted beside its successor.
Samples combine(std::vector<Samples> members, double (Total::*result)() const) {
  if (members.size() == 1) return std::move(members[0]);
  Samples combined;
  for (const Samples& member : members) combined.append_range(member);
  combined = one_sample_a_time(std::move(combined));
  std::vector<Total> totals(combined.size());
  for (const Samples& member : members) {
    for (size_t index = 0; index < member.size(); ++index) {
      const auto [time_us, value] = member[index];
      int64_t end_us = time_us + 1 + (index == 0 ? 0 : (time_us - member[index - 1].time_us) * 3 / 2);
      if (index + 1 < member.size()) end_us = std::min(end_us, member[index + 1].time_us);
      auto at = std::ranges::lower_bound(combined, time_us, {}, &Sample::time_us);
      for (; at != combined.end() && at->time_us < end_us; ++at) totals[at - combined.begin()].add(value);
    }
  }
  for (size_t index = 0; index < combined.size(); ++index) combined[index].value = (totals[index].*result)();
  return combined;
}

}  // namespace

Metrics fold_metrics(std::span<const MetricTable> tables) {
  MetricTable joined;
  for (const MetricTable& table : tables) {
    for (const auto& [key, samples] : table) {
      Samples& all = joined[key];
      all.append_range(samples);
    }
  }

  Metrics::Table folded;
  for (auto next = joined.begin(); next != joined.end();) {
    const SeriesKey& series = next->first;
    const auto in_series = [&] {
      return next != joined.end() && next->first.service == series.service &&
             next->first.feature == series.feature;
    };
    std::vector<Samples> instances;
    while (in_series()) {
      const SeriesKey& instance = next->first;
      std::vector<Samples> parts;
      for (; in_series() && next->first.instance == instance.instance; ++next) {
        if (next->first.fallback != instance.fallback) continue;
        Samples samples = one_sample_a_time(std::move(next->second));
        parts.push_back(next->first.counter ? rates_of(samples) : std::move(samples));
      }
      instances.push_back(combine(std::move(parts), &Total::sum));
    }
    const Samples samples = combine(std::move(instances), &Total::mean);
    if (std::ranges::all_of(samples, [](const Sample& sample) { return std::isnan(sample.value); })) continue;
    folded[series.service][series.feature] = MetricSeries(samples);
  }
  return Metrics(std::move(folded));
}

}  // namespace tailgrad
