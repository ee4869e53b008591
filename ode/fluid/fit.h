#pragma once

#include <functional>

#include "ode/fluid/training.h"

namespace tailgrad::fluid {

struct FitSettings {
  Variant variant = Variant::fluid_speed;
  uint64_t seed = 0;
  Device device = Device::cpu;
  std::function<void(double share_done)> progress;  // Called from any thread, but from one at a time.
  Solver solver = Solver::automatic;
};

struct Fit {
  std::unique_ptr<Model> model;
  Regime regime;
  Curves curves;
  double seconds_per_step = 0;
  // Mean relative errors on recordings that were left out, one at a time.
  int folds = 0;
  double in_system_error = 0;
};

// Chooses the penalties and when to stop by leaving recordings out, and then trains on all of them. One
// recording gives the plain fluid model.
Fit fit(const Extraction& extraction, const FitSettings& settings = {});

}  // namespace tailgrad::fluid
