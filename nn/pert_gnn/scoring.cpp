#include "nn/pert_gnn/scoring.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tailgrad::pert {
namespace {

constexpr std::array kRollingWindows = {20, 100, 500};
constexpr size_t kFewestForRolling = 5;

}  // namespace

std::vector<Score> score(const Timeline& timeline, std::span<const double> predictions,
                         std::span<const double> levels, Range range) {
  std::vector<Score> scores;
  for (size_t column = 0; column < levels.size(); ++column) {
    Score sums;
    double timed = 0;
    for (int64_t place = range.begin; place < range.end; ++place) {
      const double actual = timeline.questions()[place].latency_ms();
      const double prediction = predictions[place * levels.size() + column];
      sums.pinball_ms += pinball_loss(prediction, actual, levels[column]);
      sums.coverage += actual <= prediction ? 1 : 0;
      sums.mae_ms += std::abs(prediction - actual);
      if (actual == 0) continue;
      sums.mape += std::abs(prediction - actual) / actual;
      ++timed;
    }
    const auto count = static_cast<double>(range.size());
    scores.push_back({levels[column], sums.pinball_ms / count, sums.coverage / count, sums.mae_ms / count,
                      sums.mape / std::max(timed, 1.0)});
  }
  return scores;
}

std::vector<double> constant_baseline(const Timeline& timeline, const Schema& schema) {
  std::vector<double> predictions;
  for (const Observation& request : timeline.questions()) {
    const std::vector<double>& quantiles = schema.api_or_all(request.api).quantiles_ms;
    predictions.append_range(quantiles);
  }
  return predictions;
}

std::vector<double> rolling_baseline(const Timeline& timeline, const Schema& schema,
                                     std::span<const double> levels, std::span<const int> windows) {
  std::vector<double> predictions = constant_baseline(timeline, schema);
  std::vector<int> sizes(windows.begin(), windows.end());
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  std::vector<RecentValues> by_api(timeline.api_count(), RecentValues(sizes));
  const auto finished = [&](int64_t /*place*/, const Observation& one) {
    by_api[one.api].add(static_cast<double>(one.latency_us));
  };
  const auto asked = [&](int64_t place, const Question& request) {
    for (size_t column = 0; column < levels.size(); ++column) {
      const auto& window =
          by_api[request.api].windows()[std::ranges::find(sizes, windows[column]) - sizes.begin()];
      if (window.sorted.size() < kFewestForRolling) continue;
      predictions[place * levels.size() + column] = window.quantile(levels[column]) / 1000;
    }
  };
  timeline.replay(finished, asked);
  return predictions;
}

std::vector<int> best_rolling_windows(const Timeline& timeline, const Schema& schema,
                                      std::span<const double> levels, Range range) {
  std::vector<int> best(levels.size());
  std::vector<double> lowest(levels.size(), INFINITY);
  for (const int size : kRollingWindows) {
    const std::vector<int> windows(levels.size(), size);
    const auto scores = score(timeline, rolling_baseline(timeline, schema, levels, windows), levels, range);
    for (size_t column = 0; column < levels.size(); ++column) {
      if (scores[column].pinball_ms >= lowest[column]) continue;
      lowest[column] = scores[column].pinball_ms;
      best[column] = size;
    }
  }
  return best;
}

}  // namespace tailgrad::pert
