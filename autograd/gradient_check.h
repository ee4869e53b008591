#pragma once

#include "autograd/tensor.h"
#include "base/function_ref.h"

namespace tailgrad {

struct GradientCheckSettings {
  double step = 1e-6;
  double tolerance = 1e-5;  // relative
  // A parameter with at most this many elements is checked in each. A larger one is checked along this many
  // random directions, each of which moves all its elements.
  int probes = 32;
};

// Compares the tape's gradients of `function`, whose result may have any shape, with central differences.
// A mismatch is an Error that says where. The parameters must be float64; they keep their values and lose
// their gradients.
void check_gradients(FunctionRef<Tensor()> function, std::span<const Tensor> parameters,
                     const GradientCheckSettings& settings = {});

}  // namespace tailgrad
