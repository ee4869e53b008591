#include "nn/pert_gnn/history_features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "graph/history.h"
#include "graph/times.h"

namespace tailgrad::pert {
namespace {

// The LSTM reads the longest first, so that it ends on the freshest.
constexpr std::array kScaleSizes = {256, 64, 16, 4, 1};
// And at each step, means that fade in this many usual spacings of requests.
constexpr std::array kFadeSpacings = {64.0, 16.0, 4.0, 1.0, 0.25};
constexpr int64_t kFadedSpacings = int64_t{32} * 64;  // By then a float shows nothing of a request.
constexpr size_t kLevelWindow = 2;
// In spreads: how far recent latency may be from an API's median before its scale follows.
constexpr double kLeash = 2;
constexpr std::array kScaleLevels = {0.1, 0.5, 0.8, 0.95};
constexpr int64_t kFadingInputs = 3;
constexpr int64_t kScaleInputs = std::ssize(kScaleLevels) + 2 * kFadingInputs;
constexpr int64_t kWindowInputs = 5;
constexpr size_t kFewestToRoll = 20;
constexpr double kHeadroom = 5;

// In spreads. One wild request should not throw the next predictions off.
double tamed(double standard) { return std::clamp(standard, -6.0, 6.0); }

// Means of a stream of standard log latencies, in which each counts for less as time passes.
class FadingMeans {
 public:
  explicit FadingMeans(const Schema& schema) : spacing_us_(static_cast<double>(schema.spacing_us)) {}

  void add(int64_t time_us, double value) {
    for (size_t step = 0; step < sums_.size(); ++step) {
      const Sums then = at(time_us, step);
      sums_[step] = {then.count + 1, then.total + value, then.excess + std::max(value - 1, 0.0)};
    }
    newest_us_ = time_us;
  }

  // With little evidence, the means shrink to zero.
  void describe(int64_t time_us, size_t step, float* out) const {
    const auto [count, total, excess] = at(time_us, step);
    out[0] = static_cast<float>(std::log1p(count) / 3);
    out[1] = static_cast<float>(total / (count + 0.5) / 2);
    out[2] = static_cast<float>(excess / (count + 0.5));
  }

  bool silent_since(int64_t time_us) const { return !newest_us_ || *newest_us_ < time_us; }

 private:
  struct Sums {
    double count = 0, total = 0, excess = 0;
  };

  Sums at(int64_t time_us, size_t step) const {
    const double age =
        static_cast<double>(time_us - newest_us_.value_or(time_us)) / spacing_us_ / kFadeSpacings[step];
    // Not down to denormal numbers, which are slow to compute with.
    const double left = age < 40 ? std::exp(-age) : 0;
    return {left * sums_[step].count, left * sums_[step].total, left * sums_[step].excess};
  }

  double spacing_us_;
  std::array<Sums, kFadeSpacings.size()> sums_;
  std::optional<int64_t> newest_us_;
};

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
    for (const Observation& one : timeline.history())
      finished[one.api].push_back({one.end_us(), one.latency_us});
    for (auto& of_api : finished) histories_.emplace_back(std::move(of_api));
  }

  void describe(const Question& question, float* out) {
    histories_[question.api].windows_before(question.asked_us(), width_us_, windows_);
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

// What is known of the requests of one API, or of all that the model knows.
struct Stream {
  explicit Stream(const Schema& schema) : fading(schema) {}

  FadingMeans fading;
  std::set<int64_t> running;  // Places in the history, so the oldest is first.
};

// What is known as a timeline is replayed.
class Past {
 public:
  Past(const Timeline& timeline, const Schema& schema)
      : history_(timeline.history()),
        schema_(schema),
        latencies_(timeline.api_count(), RecentValues(kScaleSizes)),
        by_api_(timeline.api_count(), Stream(schema)),
        all_(schema) {
    for (int32_t api = 0; api < timeline.api_count(); ++api)
      scales_.push_back(schema.api_or_all(api).log_latency);
  }

  void start(int64_t place, const Observation& one) {
    by_api_[one.api].running.insert(place);
    if (one.api >= schema_.api_count()) return;
    all_.running.insert(place);
    last_start_us_ = one.start_us;
  }

  void finish(int64_t place, const Observation& one) {
    const double value = log_latency(one.latency_us);
    const auto tell = [&](Stream& stream) {
      stream.running.erase(place);
      stream.fading.add(one.end_us(), tamed(scales_[one.api].standard(value)));
    };
    tell(by_api_[one.api]);
    if (one.api < schema_.api_count()) tell(all_);
    latencies_[one.api].add(value);
    scales_[one.api] = scale_now(one.api, latencies_[one.api], schema_);
  }

  const Scale& scale(int32_t api) const { return scales_[api]; }
  const RecentValues::Window& longest_window(int32_t api) const { return latencies_[api].windows()[0]; }

  // Of the API's log latencies, lately, so far or in training. It has some.
  double slowest(const Question& question) const {
    const std::set<int64_t>& running = by_api_[question.api].running;
    const int64_t waited_us = running.empty() ? 0 : question.asked_us() - history_[*running.begin()].start_us;
    return std::max({double{longest_window(question.api).sorted.back()}, log_latency(waited_us),
                     std::log(schema_.api_or_all(question.api).quantiles_ms.back())});
  }

  bool is_stale(const Question& question) const {
    const int64_t since_us = question.asked_us() - schema_.fresh_us;
    return question.gap_us > schema_.horizon_us ||
           (all_.fading.silent_since(since_us) && by_api_[question.api].fading.silent_since(since_us));
  }

  void describe_finished(const Question& question, float* out) const {
    const RecentValues& own = latencies_[question.api];
    for (size_t step = 0; step < kScaleSizes.size(); ++step, out += 2 * kFadingInputs) {
      for (const double level : kScaleLevels) {
        *out++ = own.empty()
                     ? 0
                     : static_cast<float>(
                           tamed(scale(question.api).standard(own.windows()[step].quantile(level))) / 2);
      }
      by_api_[question.api].fading.describe(question.asked_us(), step, out);
      all_.fading.describe(question.asked_us(), step, out + kFadingInputs);
    }
  }

  // A request that is under way holds what the next one needs, and one that is late is the first sign of
  // trouble.
  std::array<float, kTrafficInputs> describe_traffic(const Question& question) const {
    const auto crowd = [](const Stream& stream) {
      return std::log1p(static_cast<float>(stream.running.size())) / 2;
    };
    const auto lateness = [&](const Stream& stream) {
      constexpr int kOldest = 32;
      double latest = -2;
      for (const int64_t place : stream.running | std::views::take(kOldest)) {
        const Observation& one = history_[place];
        latest = std::max(latest, scale(one.api).standard(log_latency(question.start_us - one.start_us)));
      }
      return static_cast<float>((tamed(latest) + 2) / 3);
    };
    const double pause =
        static_cast<double>(question.start_us - last_start_us_) / static_cast<double>(schema_.spacing_us);
    const Stream& own = by_api_[question.api];
    return {1,
            crowd(all_),
            crowd(own),
            lateness(all_),
            lateness(own),
            static_cast<float>(std::log(std::clamp(pause, 0.0, 20.0) + 0.01) / 3)};
  }

 private:
  std::span<const Observation> history_;
  const Schema& schema_;
  std::vector<RecentValues> latencies_;  // By API, as logarithms.
  std::vector<Scale> scales_;
  std::vector<Stream> by_api_;
  Stream all_;
  int64_t last_start_us_ = 0;
};

}  // namespace

HistoryShape history_shape(const Settings& settings) {
  if (settings.history == HistoryKind::kWindows) return {settings.windows, kWindowInputs};
  return {std::ssize(kScaleSizes), kScaleInputs};
}

HistoryFeatures history_features(const Timeline& timeline, const Schema& schema, const Settings& settings) {
  const int64_t width = history_shape(settings).size();
  const size_t count = timeline.questions().size();
  HistoryFeatures features{.rows = std::vector<float>((count + 1) * width),
                           .traffic = std::vector<std::array<float, kTrafficInputs>>(count),
                           .scales = std::vector<Scale>(count),
                           .rolling = std::vector<float>(count * settings.quantiles.size(), NAN),
                           .ceilings = std::vector<float>(count, INFINITY),
                           .stale = std::vector<bool>(count)};
  std::optional<TimeWindows> time_windows;
  if (settings.history == HistoryKind::kWindows) time_windows.emplace(timeline, schema, settings);
  Past past(timeline, schema);
  const auto asked = [&](int64_t place, const Question& question) {
    const bool stale = !settings.uses_history || past.is_stale(question);
    features.stale[place] = stale;
    features.scales[place] = stale ? schema.api_or_all(question.api).log_latency : past.scale(question.api);
    if (stale) return;
    if (time_windows) return time_windows->describe(question, &features.rows[place * width]);
    past.describe_finished(question, &features.rows[place * width]);
    if (question.gap_us == 0) features.traffic[place] = past.describe_traffic(question);
    const RecentValues::Window& window = past.longest_window(question.api);
    if (window.sorted.size() < kFewestToRoll) return;
    features.ceilings[place] = static_cast<float>(past.slowest(question) + std::log(kHeadroom));
    std::ranges::transform(settings.quantiles, &features.rolling[place * settings.quantiles.size()],
                           [&](double level) { return static_cast<float>(window.quantile(level)); });
  };
  timeline.replay([&](int64_t place, const Observation& one) { past.finish(place, one); }, asked,
                  [&](int64_t place, const Observation& one) { past.start(place, one); });
  return features;
}

std::vector<Observation> memorable(std::span<const Observation> all, const Schema& schema,
                                   const Settings& settings) {
  // Those still running at the last start may not have ended when the next request comes, so they are extra.
  const int64_t last_start_us = all.back().start_us;
  const int64_t windows_us = settings.history == HistoryKind::kWindows
                                 ? settings.windows * window_us(settings)
                                 : kFadedSpacings * std::min(schema.spacing_us, kMicrosPerDay);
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
