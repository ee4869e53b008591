#pragma once

#include "ode/fluid/state_space.h"
#include "ode/solve.h"

namespace tailgrad::fluid {

struct Layer {
  Tensor weight;  // [in, out]
  Tensor bias;    // [out], or [rows, out] in a first layer.
};

// Eq. 6 for states [rows, phases]: W^T theta(x) + A lambda + NN(x).
struct Field {
  Rates rates;
  std::vector<Layer> network;  // None, or two layers or more with an ELU between them.
  bool linear = false;         // theta(x) = x, as in Eq. 5.
};

// As ordinary ops, on any device. `space` must outlive the tape, here and below.
Dynamics plain_dynamics(const StateSpace& space, const Field& field);

// The same as one op, on the CPU.
Dynamics fused_dynamics(const StateSpace& space, const Field& field);

inline Dynamics dynamics_of(const StateSpace& space, const Field& field) {
  return space.device() == Device::cpu ? fused_dynamics(space, field) : plain_dynamics(space, field);
}

}  // namespace tailgrad::fluid
