#pragma once

#include "nn/pert_gnn/dataset.h"

namespace tailgrad::pert {

// A network drifts, so each quantile gets an offset that finished requests keep correcting: up when one was
// slower than predicted, down when it was not, in the ratio that balances when the coverage is right.
class Calibration {
 public:
  // No offsets are the same as zeros.
  explicit Calibration(const Settings& settings, std::vector<double> offsets = {});

  // From the network's outputs to milliseconds that never cross, both [requests, quantiles].
  std::vector<double> apply(const Timeline& timeline, const Dataset& data, std::span<const float> outputs);

  // Once all those requests have finished.
  const std::vector<double>& offsets() const { return offsets_; }

 private:
  std::vector<double> levels_;
  double rate_;
  std::vector<double> offsets_;
};

}  // namespace tailgrad::pert
