#pragma once

#include <vector>

#include "autograd/ops.h"
#include "nn/parameters.h"

namespace tailgrad {

enum class Bias : uint8_t { with, without };

// The weight is [in, out], which is PyTorch's transposed.
struct Linear {
  Linear(const Parameters& parameters, int64_t in, int64_t out, Bias use_bias = Bias::with);
  Tensor operator()(const Tensor& x, Activation activation = Activation::none) const {
    return linear(x, weight, bias, activation);
  }

  Tensor weight, bias;
};

// Linear layers named 0, 1... from each width to the next, with a ReLU between them.
struct Mlp {
  Mlp(const Parameters& parameters, const std::vector<int64_t>& widths);
  Tensor operator()(const Tensor& x, Activation last = Activation::none) const;

  std::vector<Linear> layers;
};

struct Embedding {
  Embedding(const Parameters& parameters, int64_t count, int64_t width, double deviation = 1)
      : weight(parameters.normal("weight", {count, width}, deviation)) {}
  Tensor operator()(const Index& ids) const { return gather(weight, ids); }

  Tensor weight;
};

struct LayerNorm {
  LayerNorm(const Parameters& parameters, int64_t width)
      : weight(parameters.full("weight", {width}, 1)), bias(parameters.full("bias", {width}, 0)) {}
  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight, bias); }

  Tensor weight, bias;
};

// From [batch, steps, inputs] to the last hidden state. See lstm() for the weight's layout.
struct Lstm {
  Lstm(const Parameters& parameters, int64_t inputs, int64_t hidden);
  Tensor operator()(const Tensor& x) const { return lstm(x, weight); }

  Tensor weight;
};

// Eq. 8, from times [rows] to [rows, width].
struct Time2Vec {
  // The first frequencies are normal, with this deviation in radians per unit of time.
  Time2Vec(const Parameters& parameters, int64_t width, double deviation = 1);
  Tensor operator()(const Tensor& times) const { return time2vec(times, frequencies, phases); }

  Tensor frequencies, phases;
};

// One training step's dropout. The default drops nothing, which is right for predictions.
struct DropoutMasks {
  // Each `site` in a model gets a mask of its own.
  Tensor operator()(const Tensor& x, uint64_t site) const {
    return dropout(x, rate, mix_keys(seed, site), row_keys);
  }
  // Other masks at the same sites, for one of several layers.
  DropoutMasks for_layer(uint64_t layer) const { return {rate, mix_keys(seed, layer, 0), row_keys}; }

  double rate = 0;
  uint64_t seed = 0;
  RowKeys row_keys;
};

}  // namespace tailgrad
