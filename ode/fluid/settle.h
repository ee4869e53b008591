#pragma once

#include "ode/solve.h"

namespace tailgrad::fluid {

struct SteadyState {
  Tensor x;  // [rows, phases]
  bool settled;
};

struct Patience {
  double tolerance;  // The most that a settled state may still change, relative to its size.
  double horizon;    // In paced time.
};
inline constexpr Patience kForTraining{1e-3, 1000};
inline constexpr Patience kForAnswers{1e-7, 2e4};

// Solves from x = 0 until the state stops changing. `paced` must let no phase empty faster than at a rate of
// about 1, so that steps of a known size are stable.
SteadyState settle(const Dynamics& paced, const Shape& shape, Device device, const Patience& patience);

// Solves from x = 0 for a fixed time, as the paper does. That it has settled is judged by the last fifth.
SteadyState state_after(const Dynamics& f, const Shape& shape, Device device, double seconds);

}  // namespace tailgrad::fluid
