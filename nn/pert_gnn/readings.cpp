#include "nn/pert_gnn/readings.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <ranges>

#include "base/threads.h"

namespace tailgrad::pert {
namespace {

// At a utilisation u, a job on k cores takes about 1 / (1 - u^k) times as long as when it is alone.
double log_slowdown(double utilisation, int cores) {
  constexpr double kFullest = 0.97;
  double all_busy = 1;
  for (int core = 0; core < cores; ++core) all_busy *= std::clamp(utilisation, 0.0, kFullest);
  return -std::log(1 - all_busy);
}

}  // namespace

double SteadyReader::before(int64_t time_us) {
  constexpr double kMemoryUs = 60e6;
  constexpr double kJump = 3;  // In units of the noise.
  constexpr double kNoiseSamples = 20;
  for (; !left_.empty() && left_[0].time_us < time_us; left_ = left_.subspan(1)) {
    const auto [sample_us, value] = left_[0];
    count_ = averages_ && std::abs(value - mean_) <= kJump * noise_ ? count_ + 1 : 1;
    const double weight = std::max(1 / count_, static_cast<double>(sample_us - last_.time_us) / kMemoryUs);
    mean_ = weight < 1 ? mean_ + weight * (value - mean_) : value;
    if (const double step = std::abs(value - last_.value); std::isfinite(step))
      noise_ += (step - noise_) / kNoiseSamples;
    last_ = left_[0];
  }
  return mean_;
}

std::vector<double> drawn_log_slowdowns(std::span<const Request> requests, const Metrics& metrics,
                                        const Schema& schema, bool averages) {
  std::vector<double> slowdowns(requests.size());
  size_t feature = 0;
  while (feature < schema.features.size() && !is_utilisation(schema, feature)) ++feature;
  if (feature == schema.features.size()) return slowdowns;
  std::map<int32_t, std::pair<SteadyReader, double>> readers;
  for (const auto& [service, scales, ranges] : schema.measured) {
    const MetricSeries& series = metrics.series(schema.catalog.services[service], schema.features[feature]);
    readers.try_emplace(service, SteadyReader(series, averages), scales[feature].centre);
  }
  const auto law = [&](double reading) { return log_slowdown(reading / schema.ceilings[feature], 1); };
  for (auto [request, slowdown] : std::views::zip(requests, slowdowns)) {
    const auto found = readers.find(schema.catalog.operations[request.drawn_operation].service);
    if (found == readers.end()) continue;
    auto& [reader, usual] = found->second;
    if (const double reading = reader.before(request.start_us); !std::isnan(reading))
      slowdown = law(reading) - law(usual);
  }
  return slowdowns;
}

bool averaging_helps(std::span<const Request> requests, const Metrics& metrics, const Schema& schema) {
  // The squared correlation, times the number of spans.
  const auto evidence = [&](bool averages) {
    std::vector<std::array<double, 3>> running(schema.catalog.operations.size());
    double xx = 0, xy = 0, yy = 0;
    for (const auto [request, x] :
         std::views::zip(requests, drawn_log_slowdowns(requests, metrics, schema, averages))) {
      // Welford's updates, about each operation's own means.
      auto& [seen, mean_x, mean_y] = running[request.drawn_operation];
      const double dx = x - mean_x;
      const double dy = log_latency(std::llround(1000 * request.drawn_own_ms)) - mean_y;
      const double weight = seen / (seen + 1);
      xx += weight * dx * dx;
      xy += weight * dx * dy;
      yy += weight * dy * dy;
      mean_x += dx / ++seen;
      mean_y += dy / seen;
    }
    return xy > 0 ? static_cast<double>(requests.size()) * xy * xy / (xx * yy) : 0;
  };
  constexpr double kBeyondChance = 25;
  constexpr double kAboutAsClose = 0.95;
  return evidence(true) > std::max(kAboutAsClose * evidence(false), kBeyondChance);
}

Readings readings_before(int64_t time_us, const Metrics& metrics, const Schema& schema) {
  const int64_t features = std::ssize(schema.features);
  Readings readings(schema.measured.size() * features);
  parallel_for(std::ssize(readings), 8, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const std::string& service = schema.catalog.services[schema.measured[at / features].service];
      readings[at] =
          SteadyReader(metrics.series(service, schema.features[at % features]), schema.averages_readings)
              .before(time_us);
    }
  });
  return readings;
}

Metrics as_metrics(const Readings& readings, int64_t time_us, const Schema& schema) {
  Metrics::Table table;
  auto reading = readings.begin();
  for (const auto& measured : schema.measured) {
    for (const std::string& feature : schema.features) {
      table[schema.catalog.services[measured.service]][feature] = MetricSeries({{time_us, *reading++}});
    }
  }
  return Metrics(std::move(table));
}

ReadingEncoder::ReadingEncoder(const Scale& scale, double ceiling, const Settings& settings)
    : scale_(scale),
      ceiling_(ceiling),
      for_paths_(settings.encoder == Encoder::kDag),
      usual_slowdowns_{log_slowdown(scale.centre / ceiling, 1), log_slowdown(scale.centre / ceiling, 4)} {}

EncodedReading ReadingEncoder::operator()(double value) const {
  constexpr double kFarthest = 4;
  // Rates and sizes have long tails, which asinh pulls in.
  const auto distance =
      static_cast<float>(std::clamp(std::asinh(scale_.standard(value)), -kFarthest, kFarthest));
  const auto one_core = static_cast<float>(log_slowdown(value / ceiling_, 1) - usual_slowdowns_[0]);
  if (for_paths_)
    return {distance, one_core, static_cast<float>(log_slowdown(value / ceiling_, 4) - usual_slowdowns_[1])};
  // Of a share, what counts is less how unusual it is than how little is left.
  return {ceiling_ == 1 ? distance / 10 + 2 * one_core : distance, 1};
}

SnapshotReader::SnapshotReader(const Metrics& metrics, const Schema& schema, const Settings& settings,
                               const Ranks& ranks)
    : ranks_(ranks), width_(reading_width(settings)), size_(width_ * std::ssize(schema.features)) {
  for (const auto& [turn, measured] : std::views::enumerate(schema.measured)) {
    for (size_t feature = 0; feature < measured.scales.size(); ++feature, size_ += width_) {
      if (turn % ranks.count() != ranks.own() || measured.scales[feature].spread <= 0) continue;
      const MetricSeries& series =
          metrics.series(schema.catalog.services[measured.service], schema.features[feature]);
      own_.push_back({{series, schema.averages_readings},
                      {measured.scales[feature], schema.ceilings[feature], settings},
                      size_});
    }
  }
}

std::vector<std::span<const float>> SnapshotReader::before(std::span<const int64_t> times_us) {
  // After the snapshots comes a flag for each, which says that it has a reading.
  const int64_t count = std::ssize(times_us);
  values_.assign(count * (size_ + 1), 0);
  float* const flags = &values_[count * size_];
  parallel_for(std::ssize(own_), 8, [&](int64_t begin, int64_t end) {
    for (auto& [reader, encode, offset] : std::span(own_).subspan(begin, end - begin)) {
      for (int64_t time = 0; time < count; ++time) {
        const double value = reader.before(times_us[time]);
        if (std::isnan(value)) continue;
        std::copy_n(encode(value).begin(), width_, &values_[time * size_ + offset]);
        const std::atomic_ref flag(flags[time]);
        if (flag.load(std::memory_order_relaxed) == 0) flag.store(1, std::memory_order_relaxed);
      }
    }
  });
  ranks_.sum(values_);
  std::vector<std::span<const float>> snapshots;
  for (int64_t time = 0; time < count; ++time)
    snapshots.emplace_back(&values_[time * size_], flags[time] > 0 ? size_ : 0);
  return snapshots;
}

bool is_cpu_use(std::string_view feature) {
  const auto lower =
      feature |
      std::views::transform([](unsigned char letter) { return static_cast<char>(std::tolower(letter)); }) |
      std::ranges::to<std::string>();
  const auto says = [&](std::string_view word) { return lower.contains(word); };
  return says("cpu") && std::ranges::none_of(std::array{"limit", "request", "quota", "idle"}, says);
}

bool is_utilisation(const Schema& schema, size_t feature) {
  return is_cpu_use(schema.features[feature]) &&
         (schema.ceilings[feature] == 1 || schema.ceilings[feature] == 100);
}

double ceiling_over(double highest) {
  constexpr double kNoise = 1.1;
  return highest > kNoise ? std::pow(10, std::ceil(std::log10(highest / kNoise))) : 1;
}

}  // namespace tailgrad::pert
