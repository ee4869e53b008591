#pragma once

#include "ode/step.h"

namespace tailgrad {

// The event's value, off the tape.
double event_value(const Event& event, double time, const Tensor& state);

struct Crossing {
  Time time;
  Tensor state;  // At that time, held fixed.
};

// Where the event falls to zero, in a step that it starts above zero and ends at or below.
Crossing locate_event(const Event& event, const RungeKuttaStep& step);

}  // namespace tailgrad
