#include "graph/metric_table.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/threads.h"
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
  const auto order = [](const Sample& sample) {
    return std::pair(sample.time_us, std::isnan(sample.value) ? HUGE_VAL : sample.value);
  };
  // Files give long sorted runs, on which merging is quicker than partitioning.
  if (!std::ranges::is_sorted(samples, {}, order)) std::ranges::stable_sort(samples, {}, order);
  auto merged = samples.begin();
  for (auto sample = samples.begin(); sample != samples.end();) {
    const int64_t time_us = sample->time_us;
    Total total;
    for (; sample != samples.end() && sample->time_us == time_us; ++sample) total.add(sample->value);
    *merged++ = {time_us, total.mean()};
  }
  samples.erase(merged, samples.end());
  return samples;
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

// A series as its file had it, and what each thread read of it.
using Sources = std::map<SeriesKey, std::vector<Samples>>;
using SourceRange = std::ranges::subrange<Sources::iterator>;

Samples samples_of(const SeriesKey& key, std::vector<Samples> shares) {
  Samples samples = std::move(shares[0]);
  for (const Samples& share : shares | std::views::drop(1)) samples.append_range(share);
  samples = one_sample_a_time(std::move(samples));
  return key.counter ? rates_of(samples) : std::move(samples);
}

// Of one service and feature.
MetricSeries series_of(SourceRange sources) {
  std::vector<Samples> instances;
  const auto same_instance = [](const auto& a, const auto& b) {
    return a.first.instance == b.first.instance;
  };
  for (const auto instance : sources | std::views::chunk_by(same_instance)) {
    std::vector<Samples> parts;
    for (auto& [key, shares] : instance) {
      if (key.fallback == instance.front().first.fallback)
        parts.push_back(samples_of(key, std::move(shares)));
    }
    instances.push_back(combine(std::move(parts), &Total::sum));
  }
  const Samples samples = combine(std::move(instances), &Total::mean);
  const bool has_reading =
      std::ranges::any_of(samples, [](const Sample& one) { return !std::isnan(one.value); });
  return has_reading ? MetricSeries(samples) : MetricSeries();
}

}  // namespace

Metrics fold_metrics(std::vector<MetricTable> tables) {
  Sources sources;
  for (MetricTable& table : tables) {
    for (auto& [key, samples] : table) sources[key].push_back(std::move(samples));
  }
  const auto same_series = [](const auto& a, const auto& b) {
    return a.first.service == b.first.service && a.first.feature == b.first.feature;
  };
  const auto groups =
      sources | std::views::chunk_by(same_series) | std::ranges::to<std::vector<SourceRange>>();
  std::vector<MetricSeries> all(groups.size());
  parallel_parts(static_cast<int>(groups.size()), [&](int group) { all[group] = series_of(groups[group]); });
  Metrics::Table folded;
  for (auto [group, series] : std::views::zip(groups, all)) {
    const SeriesKey& key = group.front().first;
    if (!series.changes().empty()) folded[key.service][key.feature] = std::move(series);
  }
  return Metrics(std::move(folded));
}

}  // namespace tailgrad
