#include "nn/pert_gnn/history_features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "graph/history.h"
#include "graph/times.h"

namespace tailgrad::pert {
namespace {

// The LSTM reads the longest first, so that it ends on the freshest.
constexpr std::array kScaleSizes = {256, 64, 16, 4, 1};
constexpr size_t kLevelWindow = 2;
// In spreads: how far recent latency may be from an API's median before its scale follows.
constexpr double kLeash = 2;
constexpr std::array kScaleLevels = {0.1, 0.5, 0.8, 0.95};
constexpr int64_t kStreamInputs = std::ssize(kScaleLevels) + 2;  // And the age, and how full it is.
constexpr int64_t kWindowInputs = 5;
// In spreads. One wild request should not throw the next predictions off.
constexpr double kFarthest = 6;

void describe(const RecentValues::Window& window, const Scale& scale, int64_t now_us, float* out) {
  if (window.sorted.empty()) return;
  for (const double level : kScaleLevels) {
    *out++ =
        static_cast<float>(std::clamp(scale.standard(window.quantile(level)), -kFarthest, kFarthest) / 2);
  }
  const double age_s = static_cast<double>(now_us - window.oldest_us) / kMicrosPerSecond;
  *out++ = static_cast<float>(std::log(age_s + 0.01) / 4);
  *out = static_cast<float>(window.sorted.size()) / static_cast<float>(window.size);
}

// A network cannot be trusted far from its training data, so when an API's latency moves away, its scale is
// dragged along. An unknown API's is wherever its requests have been.
Scale scale_now(int32_t api, const RecentValues& own, const Schema& schema) {
  Scale scale = schema.api_or_all(api).log_latency;
  if (own.empty()) return scale;
  const RecentValues::Window& recent = own.windows()[kLevelWindow];
  const bool known = api < schema.api_count();
  if (known && recent.sorted.size() < recent.size) return scale;
  const double level = recent.quantile(0.5);
  const double leash = known ? kLeash * scale.spread : 0;
  scale.centre = std::clamp(scale.centre, level - leash, level + leash);
  return scale;
}

int64_t window_us(const Settings& settings) { return std::llround(settings.window_s * kMicrosPerSecond); }

// Section 5.1.
class TimeWindows {
 public:
  TimeWindows(const Timeline& timeline, const Schema& schema, const Settings& settings)
      : windows_(settings.windows),
        width_us_(window_us(settings)),
        unit_ms_(std::exp(schema.all.log_latency.centre)) {
    std::vector<std::vector<History::Finished>> finished(timeline.api_count());
    for (const Observation& one : timeline.all()) finished[one.api].push_back({one.end_us(), one.latency_us});
    for (auto& of_api : finished) histories_.emplace_back(std::move(of_api));
  }

  void describe(const Observation& request, float* out) {
    histories_[request.api].windows_before(request.start_us, width_us_, windows_);
    for (const History::Window& window : windows_) {
      *out++ = std::log1p(static_cast<float>(window.count)) / 4;
      for (const double ms : {window.mean_ms, window.min_ms, window.max_ms, window.deviation_ms}) {
        *out++ = std::log1p(static_cast<float>(ms / unit_ms_));
      }
    }
  }

 private:
  std::vector<History> histories_;
  std::vector<History::Window> windows_;
  int64_t width_us_;
  double unit_ms_;
};

}  // namespace

HistoryShape history_shape(const Settings& settings) {
  if (settings.history == HistoryKind::kWindows) return {settings.windows, kWindowInputs};
  return {std::ssize(kScaleSizes), 2 * kStreamInputs};
}

HistoryFeatures history_features(const Timeline& timeline, const Schema& schema, const Settings& settings) {
  const int64_t width = history_shape(settings).size();
  HistoryFeatures features{.rows = std::vector<float>((timeline.requests().size() + 1) * width)};
  std::optional<TimeWindows> time_windows;
  if (settings.history == HistoryKind::kWindows) time_windows.emplace(timeline, schema, settings);
  // Each API's log latencies, and those of all known APIs, each on its own API's scale.
  std::vector<RecentValues> by_api(timeline.api_count(), RecentValues(kScaleSizes));
  RecentValues all(kScaleSizes);
  std::optional<int64_t> newest_us;

  const auto finished = [&](int64_t /*place*/, const Observation& one) {
    const double value = log_latency(one.latency_us);
    RecentValues& own = by_api[one.api];
    if (one.api < schema.api_count()) all.add(one.end_us(), scale_now(one.api, own, schema).standard(value));
    own.add(one.end_us(), value);
    newest_us = one.end_us();
  };
  const auto started = [&](int64_t place, const Observation& request) {
    const RecentValues& own = by_api[request.api];
    const bool stale = !newest_us || request.start_us - *newest_us > schema.fresh_us;
    const Scale scale =
        stale ? schema.api_or_all(request.api).log_latency : scale_now(request.api, own, schema);
    features.stale.push_back(stale);
    features.scales.push_back(scale);
    if (stale) return;
    float* row = &features.rows[place * width];
    if (time_windows) return time_windows->describe(request, row);
    for (size_t step = 0; step < kScaleSizes.size(); ++step, row += 2 * kStreamInputs) {
      describe(own.windows()[step], scale, request.start_us, row);
      describe(all.windows()[step], {}, request.start_us, row + kStreamInputs);
    }
  };
  timeline.replay(finished, started);
  return features;
}

std::vector<Observation> memorable(const Timeline& timeline, const Schema& schema, const Settings& settings) {
  const auto all = timeline.all();
  // Those still running at the last start may not have ended when the next request comes, so they are extra.
  const int64_t last_start_us = all.back().start_us;
  const int64_t windows_us =
      settings.history == HistoryKind::kWindows ? settings.windows * window_us(settings) : 0;
  std::vector<std::vector<int64_t>> ends(schema.apis.size());
  for (const Observation& one : all) {
    if (one.api < schema.api_count() && one.end_us() < last_start_us) ends[one.api].push_back(one.end_us());
  }
  std::vector<int64_t> since_us;
  for (std::vector<int64_t>& of_api : ends) {
    std::ranges::sort(of_api);
    const int64_t oldest_us = of_api.size() > kLongestMemory ? of_api.end()[-kLongestMemory] : INT64_MIN;
    since_us.push_back(std::min(oldest_us, last_start_us - windows_us));
  }
  std::vector<Observation> kept;
  for (const Observation& one : all) {
    if (one.api < schema.api_count() && one.end_us() >= since_us[one.api]) kept.push_back(one);
  }
  return kept;
}

}  // namespace tailgrad::pert
