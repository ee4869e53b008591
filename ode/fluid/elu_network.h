#pragma once

#include "nn/parameters.h"
#include "ode/fluid/field.h"

namespace tailgrad::fluid {

// Dense layers with an ELU between them and Glorot's first weights. Those of the last layer are scaled by
// `gain`: at 0 the network starts as no correction at all.
struct EluNetwork {
  EluNetwork() = default;
  EluNetwork(const Parameters& parameters, const std::vector<int64_t>& widths, double gain);

  Tensor operator()(const Tensor& x) const;
  Tensor squared_weights() const;

  std::vector<Layer> layers;
};

}  // namespace tailgrad::fluid
