#pragma once

#include "ode/fluid/model.h"

// One model's two stages of training. fit.h chooses their settings.
namespace tailgrad::fluid {

// The recordings on the tape.
struct Observations {
  Observations(std::span<const Measurement> measurements, Device device);

  Settings settings;
  Tensor classes;      // [rows, classes]
  Tensor percentiles;  // [rows, kLevels]
};

struct Regime {
  double penalty = 0;  // On the squared weights.
  int steps = 0;
  int32_t left_out = kNone;  // A recording that is only watched.
  // Divide Eq. 7's errors by the recording's population, so that a penalty fits any application.
  bool relative = true;
};

// By step, from 0 to the last.
struct Curves {
  std::vector<double> loss;      // Eq. 7 over the training recordings.
  std::vector<double> left_out;  // The error on the one that is left out.
};

// Descends with Adam through the solver. If the solver fails, it keeps the step before and the curves end.
Curves train_dynamics(const Model& model, const Observations& data, const Regime& regime);

// What the correction learns from, once the dynamics are trained.
struct PercentileErrors {
  PercentileErrors(const Model& model, const Observations& data);

  Tensor in_system;
  Tensor inputs;
  Tensor log_ratios;  // Measured over Eq. 5.
};

// Returns the relative error of p95 on the recording that is left out, if one is.
double train_correction(const Model& model, const PercentileErrors& errors, const Regime& regime);

}  // namespace tailgrad::fluid
