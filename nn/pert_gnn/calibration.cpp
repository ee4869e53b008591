#include "nn/pert_gnn/calibration.h"

#include <algorithm>

namespace tailgrad::pert {

Calibration::Calibration(const Settings& settings, std::vector<double> offsets)
    : levels_(settings.quantiles), rate_(settings.calibration_rate), offsets_(std::move(offsets)) {
  offsets_.resize(levels_.size());
}

std::vector<double> Calibration::apply(const Timeline& timeline, const Dataset& data,
                                       std::span<const float> outputs) {
  const size_t count = levels_.size();
  std::vector<double> predictions(outputs.begin(), outputs.end());
  const auto finished = [&](int64_t place, const Observation& /*request*/) {
    if (place < 0 || data.rows()[place].stale) return;
    for (size_t level = 0; level < count; ++level) {
      const bool covered = data.rows()[place].target <= predictions[place * count + level];
      offsets_[level] += rate_ * (levels_[level] - (covered ? 1 : 0));
    }
  };
  const auto started = [&](int64_t place, const Observation& /*request*/) {
    const std::span row(&predictions[place * count], count);
    // Offsets as old as a stale history say nothing either.
    if (!data.rows()[place].stale) {
      for (size_t level = 0; level < count; ++level) row[level] += offsets_[level];
    }
    // Sorting quantiles that cross never raises their loss.
    std::ranges::sort(row);
  };
  timeline.replay(finished, started);
  for (size_t at = 0; at < predictions.size(); ++at) {
    predictions[at] = data.milliseconds(static_cast<int64_t>(at / count), predictions[at]);
  }
  return predictions;
}

}  // namespace tailgrad::pert
