#pragma once

#include "ode/step.h"

namespace tailgrad {

// A run of steps as the start of a tape of its own, with copies of all that it takes from the outer one.
struct Segment {
  Segment(const Dynamics& outer_f, double time, const Tensor& state);

  Tape tape;
  Dynamics f;
  Point start;
};

// One op for the steps that led from `initial` through `times` to `reached`. It keeps none of their stages:
// its backward rule takes them again.
Tensor checkpoint(const Dynamics& f, const Tensor& initial, std::vector<double> times, const Tensor& reached);

}  // namespace tailgrad
