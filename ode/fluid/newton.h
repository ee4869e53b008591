#pragma once

#include <optional>

#include "ode/fluid/field.h"

namespace tailgrad::fluid {

// The states [rows, phases] at which the field is zero, on the CPU. Gradients come from the implicit function
// theorem: one linear solve, however long the state would take to settle. Nothing if a queue is overloaded,
// or if Newton's method does not converge.
std::optional<Tensor> newton_steady_state(const StateSpace& space, const Field& field);

}  // namespace tailgrad::fluid
