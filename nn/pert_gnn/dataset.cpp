#include "nn/pert_gnn/dataset.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/numbering.h"
#include "graph/span_table.h"
#include "graph/times.h"
#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

constexpr double kShortestMs = 1e-3;
constexpr double kLongestMs = kMaxTimeUs / 1e3;

// Hours since the first training request. A time outside the training period moves into it by whole weeks or
// days, which keeps its rhythm and stops Time2Vec's linear term from running away.
float hours_of(int64_t time_us, const Schema& schema) {
  const int64_t length = schema.last_us - schema.first_us;
  const int64_t period = length >= 7 * kMicrosPerDay ? 7 * kMicrosPerDay : kMicrosPerDay;
  int64_t since = time_us - schema.first_us;
  if (length < period) {
    since = std::clamp<int64_t>(since, 0, length);
  } else if (since > length) {
    since = length - (period - (since - length) % period) % period;
  } else if (since < 0) {
    since = (period + since % period) % period;
  }
  return static_cast<float>(24 * static_cast<double>(since) / kMicrosPerDay);
}

// A gap is given by how far it has outlasted 3 s, 30 s and so on to eight hours.
Context context_of(std::span<const float> traffic, int64_t gap_us, const Schema& schema) {
  Context context{};
  float* out = std::ranges::copy(traffic, context.data()).out;
  const double gap_s = static_cast<double>(std::min(gap_us, schema.horizon_us)) / kMicrosPerSecond;
  for (double seconds = 3; out != context.end(); seconds *= 10)
    *out++ = static_cast<float>(gap_s / (gap_s + seconds));
  return context;
}

}  // namespace

Dataset::Dataset(const Timeline& timeline, const Metrics& metrics, const Schema& schema,
                 const Settings& settings, TensorOptions options, const Ranks& ranks)
    : log_latency_(settings.log_latency) {
  const std::span<const Question> requests = timeline.questions();
  HistoryFeatures features = history_features(timeline, schema, settings);
  const auto [steps, inputs] = history_shape(settings);
  history_ = Tensor::from(features.rows, {std::ssize(requests) + 1, steps, inputs}, options);
  features.rows = std::vector<float>();
  rolling_ = std::move(features.rolling);
  rows_.reserve(requests.size());

  const Scale raw_scale{0, std::exp(schema.all.log_latency.centre)};
  for (size_t place = 0; place < requests.size(); ++place) {
    const Question& request = requests[place];
    const Scale scale = log_latency_ ? features.scales[place] : raw_scale;
    const Scale blind_scale = log_latency_ ? schema.api_or_all(request.api).log_latency : raw_scale;
    const double latency = log_latency_ ? log_latency(request.latency_us) : request.latency_ms();
    rows_.push_back(
        {.api = std::min(request.api, schema.api_count()),
         .snapshot = kNoMetrics,
         .hours = hours_of(request.start_us, schema),
         .target = static_cast<float>(scale.standard(latency)),
         .blind_target = static_cast<float>(blind_scale.standard(latency)),
         .ceiling = static_cast<float>(scale.standard(features.ceilings[place])),
         .log_target = static_cast<float>(
             schema.api_or_all(request.api).log_latency.standard(log_latency(request.latency_us))),
         .stale = features.stale[place],
         .context = context_of(features.traffic[place], request.gap_us, schema),
         .scale = scale});
  }
  if (!schema.features.empty()) add_readings(timeline, metrics, schema, settings, options, ranks);
}

void Dataset::add_readings(const Timeline& timeline, const Metrics& metrics, const Schema& schema,
                           const Settings& settings, TensorOptions options, const Ranks& ranks) {
  // In order of time, so that a snapshot is stored once.
  const std::span<const Question> questions = timeline.questions();
  auto places = timeline.by_asking() | std::views::filter([&](int32_t place) {
                  return questions[place].gap_us <= schema.horizon_us;
                });
  std::vector<int64_t> times_us;  // The first of each period. For now, a row's snapshot is its place here.
  for (int64_t period = -1; const int32_t place : places) {
    const int64_t time_us = questions[place].asked_us();
    if (const int64_t now = metrics.period_at(time_us); std::exchange(period, now) != now)
      times_us.push_back(time_us);
    rows_[place].snapshot = static_cast<int32_t>(times_us.size()) - 1;
  }

  constexpr int64_t kPeriodsAtOnce = 64;
  SnapshotReader reader(metrics, schema, settings, ranks);
  const int64_t size = reader.snapshot_size();
  std::vector<float> table(size);
  std::vector<int32_t> snapshots;
  int32_t current = kNoMetrics;
  for (const auto block : times_us | std::views::chunk(kPeriodsAtOnce)) {
    for (const std::span<const float> snapshot : reader.before(block)) {
      if (snapshot.empty()) {
        current = kNoMetrics;
      } else if (current == kNoMetrics || !std::ranges::equal(snapshot, std::span(table).last(size))) {
        table.append_range(snapshot);
        current = snapshot_count_++;
      }
      snapshots.push_back(current);
    }
  }
  for (const int32_t place : places) rows_[place].snapshot = snapshots[rows_[place].snapshot];
  const int64_t width = reading_width(settings) * std::ssize(schema.features);
  readings_ = Tensor::from(table, {std::ssize(table) / width, width}, options);
}

std::vector<Group> Dataset::groups(Range range) const {
  std::vector<Group> groups;
  Numbering places;
  for (auto request = static_cast<int32_t>(range.begin); request < range.end; ++request) {
    const Row& row = rows_[request];
    const auto [place, is_new] = places.add(scramble(static_cast<uint64_t>(row.snapshot) << 32 | row.api));
    if (is_new) groups.push_back({row.api, row.snapshot, {}});
    groups[place].requests.push_back(request);
  }
  return groups;
}

double Dataset::rolling(int64_t request, size_t level) const {
  return rows_[request].scale.standard(rolling_[request * (rolling_.size() / rows_.size()) + level]);
}

double Dataset::milliseconds(int64_t request, double prediction) const {
  const double value = rows_[request].scale.value_of(prediction);
  return std::clamp(log_latency_ ? std::exp(value) : value, kShortestMs, kLongestMs);
}

}  // namespace tailgrad::pert
