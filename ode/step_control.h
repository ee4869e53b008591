#pragma once

#include "ode/step.h"

namespace tailgrad {

// Chooses the steps, by Hairer's PI rule: it also weighs the last error, and so rejects few steps where
// stability bounds their size. No gradient flows through it.
class StepControl {
 public:
  StepControl(const Dynamics& f, const Point& start, double end, const SolveOptions& options);

  // Tries steps from the point until one keeps the tolerance.
  RungeKuttaStep take_step(const Dynamics& f, const Point& from);

  int64_t accepted() const { return accepted_; }
  int64_t rejected() const { return rejected_; }

 private:
  const SolveOptions* options_;
  double end_;
  double direction_;
  double size_;
  double last_error_ = 1e-4;
  int64_t accepted_ = 0;
  int64_t rejected_ = 0;
};

}  // namespace tailgrad
