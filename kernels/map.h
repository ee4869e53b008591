#pragma once

#include <array>
#include <cstdint>

#include "kernels/views.h"

namespace tailgrad {

inline constexpr int kMaxRank = 4;
using Axes = std::array<int64_t, kMaxRank>;  // the last one is the innermost
inline constexpr Axes kContiguous{0, 0, 0, 1};

// A function of up to three operands a, b and c; see formulas-inl.h. A `_back` formula is the chain rule's
// step, with the result's gradient as `a`.
enum class Formula : uint8_t {
  copy,
  add,
  subtract,
  multiply,
  divide,
  divide_back,
  maximum,
  minimum,
  greater_back,
  equal,
  relu,
  relu_back,
  elu,
  elu_back,
  sigmoid,
  sigmoid_back,
  tanh,
  tanh_back,
  softplus,
  softplus_back,
  exp,
  log,
  sqrt,
  sqrt_back,
  sin,
  sin_back,
  cos,
  cos_back,
  abs,
  abs_back,
  pinball,
  pinball_slope,
  clip,
  count
};

// A stride of 0 repeats a value along its axis. Without `data` the operand is `constant` everywhere.
template <class T>
struct Operand {
  const T* data = nullptr;
  Axes strides = kContiguous;
  T constant = 0;
};

// out = formula(a, b, c) at every point of `extents`. Strides make it fill, broadcast, slice and transpose
// too. `out` may be an operand's own memory.
template <class T>
struct Map {
  Formula formula;
  Axes extents;
  Output<T> out;
  Operand<T> a, b, c;
  Axes out_strides = kContiguous;

  int64_t size() const { return extents[0] * extents[1] * extents[2] * extents[3]; }

  // The same work with the longest possible innermost axis. Unused axes come first, with extent 1, and
  // constants have strides of 0.
  Map merged() const;

  void cpu() const;
  void cuda() const;
};

// The extents of a Map over plain arrays.
constexpr Axes flat(int64_t size) { return {1, 1, 1, size}; }

}  // namespace tailgrad
