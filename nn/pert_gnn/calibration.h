#pragma once

#include <array>

#include "graph/times.h"
#include "nn/pert_gnn/dataset.h"

namespace tailgrad::pert {

// A model keeps corrections for each of these horizons.
inline constexpr std::array<int64_t, 5> kHorizonsUs = {0, 60 * kMicrosPerSecond, 600 * kMicrosPerSecond,
                                                       3600 * kMicrosPerSecond, kMicrosPerDay / 2};

// The place of the one that is closest by ratio.
size_t nearest_horizon(int64_t gap_us);

// A network drifts, so finished requests keep correcting each of its quantiles: up when one was slower than
// predicted, down when it was not, in the ratio that balances when the coverage is right.
class Calibration {
 public:
  // With the state() that an earlier one had for this horizon, or with none.
  Calibration(const Settings& settings, const Schema& schema, std::span<const double> state = {});

  // From the network's outputs to milliseconds that never cross, both [questions, quantiles]. The questions
  // are in order of their starts.
  std::vector<double> apply(std::span<const Question> questions, const Dataset& data,
                            std::span<const float> outputs);
  // Sets the slow offsets to those that would have been right for all these at once.
  void settle(std::span<const Dataset::Row> rows, std::span<const float> outputs);

  // Once all the questions' requests have finished.
  std::vector<double> state() const;
  static size_t state_size(const Settings& settings) { return 4 * settings.quantiles.size(); }

 private:
  // The slow offset holds the coverage. The quick one follows runs of misses, in widths of the predicted
  // distribution, and soon forgets them. It and the pull to the API's rolling quantile help only where the
  // network misses something, so their weights are learned too.
  struct Correction {
    double slow = 0;
    double quick = 0;
    double quick_weight = 1;
    double rolling_weight = 0.3;
  };

  // 1 where the outputs are as far apart as the usual quantiles.
  double width_of(std::span<const float> outputs) const;

  std::vector<double> levels_;
  bool enabled_;
  double spacing_us_;
  std::vector<Correction> corrections_;
};

}  // namespace tailgrad::pert
