#include "nn/pert_gnn/calibration.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/history.h"

namespace tailgrad::pert {
namespace {

// How far one finished request moves the offsets and the weights.
constexpr double kSlowRate = 0.008;
constexpr double kQuickRate = 0.06;
constexpr double kWeightRate = 0.005;
constexpr double kQuickDecay = 0.008;
constexpr double kHeaviestRolling = 0.6;
// News is old after about this many requests whose ends are not known yet.
constexpr double kNewsRequests = 100;
constexpr size_t kFewestToSettle = 200;

}  // namespace

size_t nearest_horizon(int64_t gap_us) {
  const auto distance = [&](int64_t horizon_us) {
    return std::abs(std::log(static_cast<double>(horizon_us + kMicrosPerSecond) /
                             static_cast<double>(gap_us + kMicrosPerSecond)));
  };
  return std::ranges::min_element(kHorizonsUs, {}, distance) - kHorizonsUs.begin();
}

Calibration::Calibration(const Settings& settings, const Schema& schema, std::span<const double> state)
    : levels_(settings.quantiles),
      enabled_(settings.calibrates),
      spacing_us_(static_cast<double>(schema.spacing_us)) {
  for (const auto& four : state | std::views::chunk(4))
    corrections_.push_back({four[0], four[1], four[2], four[3]});
  corrections_.resize(levels_.size());
}

std::vector<double> Calibration::state() const {
  std::vector<double> state;
  for (const auto& [slow, quick, quick_weight, rolling_weight] : corrections_) {
    state.insert(state.end(), {slow, quick, quick_weight, rolling_weight});
  }
  return state;
}

double Calibration::width_of(std::span<const float> outputs) const {
  if (outputs.size() == 1) return 1;
  const double usual = usual_quantile(levels_.back()) - usual_quantile(levels_.front());
  return std::clamp(std::abs(outputs.back() - outputs.front()) / usual, 0.05, 4.0);
}

std::vector<double> Calibration::apply(std::span<const Question> questions, const Dataset& data,
                                       std::span<const float> outputs) {
  const size_t count = levels_.size();
  std::vector<double> predictions(outputs.begin(), outputs.end());
  // What each weight multiplied.
  std::vector<std::pair<float, float>> terms(outputs.size());
  const auto corrects = [&](int64_t place) { return enabled_ && !data.rows()[place].stale; };
  double running = 0;
  const auto delay_of = [&](int64_t place) {
    return (running + static_cast<double>(questions[place].gap_us) / spacing_us_) / kNewsRequests;
  };

  const auto asked = [&](int64_t place, const Question& /*question*/) {
    const double width = width_of(outputs.subspan(place * count, count));
    const double freshness = std::exp(-delay_of(place));
    for (size_t level = 0, at = place * count; corrects(place) && level < count; ++level, ++at) {
      const Correction& now = corrections_[level];
      const double pull = (data.rolling(place, level) - outputs[at]) / width;
      terms[at] = {freshness * now.quick, std::isnan(pull) ? 0 : freshness * std::clamp(pull, -1.0, 1.0)};
      predictions[at] +=
          now.slow + width * (now.quick_weight * terms[at].first + now.rolling_weight * terms[at].second);
      predictions[at] = std::min<double>(predictions[at], data.rows()[place].ceiling);
    }
    // Sorting quantiles that cross never raises their loss.
    std::ranges::sort(std::span(predictions).subspan(place * count, count));
  };
  const auto finished = [&](int64_t place, const Observation& /*request*/) {
    --running;
    for (size_t level = 0, at = place * count; corrects(place) && level < count; ++level, ++at) {
      const double share = levels_[level];
      const bool covered = data.rows()[place].target <= predictions[at];
      const double surprise = (share - (covered ? 1 : 0)) / std::sqrt(4 * share * (1 - share));
      Correction& now = corrections_[level];
      // Late feedback would make it swing, so it moves more slowly then.
      now.slow += kSlowRate * surprise / (1 + 5 * delay_of(place));
      now.quick += kQuickRate * surprise - kQuickDecay * now.quick;
      now.quick_weight =
          std::clamp(now.quick_weight + 2 * kWeightRate * surprise * terms[at].first, 0.0, 1.0);
      now.rolling_weight =
          std::clamp(now.rolling_weight + kWeightRate * surprise * terms[at].second, 0.0, kHeaviestRolling);
    }
  };
  Timeline({questions.begin(), questions.end()}, {questions.begin(), questions.end()})
      .replay(finished, asked, [&](int64_t, const Observation&) { ++running; });
  for (size_t at = 0; at < predictions.size(); ++at) {
    predictions[at] = data.milliseconds(static_cast<int64_t>(at / count), predictions[at]);
  }
  return predictions;
}

void Calibration::settle(std::span<const Dataset::Row> rows, std::span<const float> outputs) {
  const size_t count = levels_.size();
  for (size_t level = 0; level < count; ++level) {
    std::vector<double> errors;
    for (const auto& [row, predicted] : std::views::zip(rows, outputs | std::views::chunk(count))) {
      if (!row.stale) errors.push_back((row.target - predicted[level]));
    }
    if (errors.size() >= kFewestToSettle) corrections_[level].slow = quantile(errors, levels_[level]);
  }
}

}  // namespace tailgrad::pert
