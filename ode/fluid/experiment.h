#pragma once

#include "ode/fluid/fit.h"
#include "ode/fluid/optimize.h"

namespace tailgrad::fluid {

struct ExperimentSettings {
  FitSettings fit;  // Its variant is that of the last row, and its seed the first.
  int seeds = 5;
  int steps = 500;
  Goal goal;
};

// Mean relative errors on the test recordings, over the seeds.
struct VariantScore {
  std::string name;
  double loss = 0;  // Eq. 7, after training.
  double in_system_error = 0;
  double p95_error = 0;
  int overloads = 0;  // Test recordings without a prediction, each of which counts as an error of 100%.
};

struct Experiment {
  std::vector<VariantScore> scores;
  std::array<std::string, 4> figures;  // 2 to 5, as CSV. Their p is the first replica's share.
};

// Section 4: the five variants as the paper trains them, on Eq. 7 alone for a fixed number of steps. A last
// row is what fit() gives.
Experiment run_experiment(const Extraction& training, std::span<const Measurement> tests,
                          const ExperimentSettings& settings);

}  // namespace tailgrad::fluid
