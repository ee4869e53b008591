#include "ode/fluid/elu_network.h"

namespace tailgrad::fluid {

EluNetwork::EluNetwork(const Parameters& parameters, const std::vector<int64_t>& widths, double gain) {
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    const Parameters own = parameters / std::to_string(i);
    const double bound = std::sqrt(6.0 / static_cast<double>(widths[i] + widths[i + 1]));
    layers.push_back(
        {own.uniform("weight", {widths[i], widths[i + 1]}, i + 2 < widths.size() ? bound : gain * bound),
         own.full("bias", {widths[i + 1]}, 0)});
  }
}

Tensor EluNetwork::operator()(const Tensor& x) const {
  Tensor y = x;
  for (const Layer& layer : layers)
    y = linear(&layer == layers.data() ? y : elu(y), layer.weight, layer.bias);
  return y;
}

Tensor EluNetwork::squared_weights() const {
  Tensor total;
  for (const Layer& layer : layers) {
    const Tensor own = sum(layer.weight * layer.weight);
    total = total.defined() ? total + own : own;
  }
  return total;
}

}  // namespace tailgrad::fluid
