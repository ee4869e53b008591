#include "nn/layers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tailgrad {

namespace {

// PyTorch's default bound for uniform first values.
double bound_for(int64_t inputs) { return 1 / std::sqrt(std::max<int64_t>(inputs, 1)); }

}  // namespace

Linear::Linear(const Parameters& parameters, int64_t in, int64_t out, Bias use_bias)
    : weight(parameters.uniform("weight", {in, out}, bound_for(in))),
      bias(use_bias == Bias::with ? parameters.uniform("bias", {out}, bound_for(in)) : Tensor()) {}

Mlp::Mlp(const Parameters& parameters, const std::vector<int64_t>& widths) {
  require(widths.size() >= 2, "an Mlp needs at least the widths of its input and its output");
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    layers.emplace_back(parameters / std::to_string(i), widths[i], widths[i + 1]);
  }
}

Tensor Mlp::operator()(const Tensor& x, Activation last) const {
  Tensor hidden = x;
  for (const Linear& layer : layers)
    hidden = layer(hidden, &layer == &layers.back() ? last : Activation::relu);
  return hidden;
}

Lstm::Lstm(const Parameters& parameters, int64_t inputs, int64_t hidden)
    : weight(parameters.uniform("weight", {hidden + inputs + 1, 4 * hidden}, bound_for(hidden))) {}

Time2Vec::Time2Vec(const Parameters& parameters, int64_t width, double deviation)
    : frequencies(parameters.normal("frequencies", {width}, deviation)),
      phases(parameters.uniform("phases", {width}, std::numbers::pi)) {}

}  // namespace tailgrad
