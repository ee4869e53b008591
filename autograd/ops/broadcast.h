#pragma once

#include <algorithm>

#include "autograd/op.h"
#include "kernels/reduce.h"

namespace tailgrad {

template <Real T>
Operand<T> operand(const Tensor& x) {
  return {x.data<T>(), x.shape().strides()};
}

// A Map that writes a dense array of this shape.
template <Real T>
Map<T> map_over(const Shape& shape, Formula formula, Output<T> out, Operand<T> a, Operand<T> b = {},
                Operand<T> c = {}) {
  return {formula, shape.padded(), out, a, b, c, shape.strides()};
}

inline bool broadcasts_to(const Shape& shape, const Shape& full) {
  return shape.rank() <= full.rank() &&
         std::ranges::equal(shape.padded(), full.padded(),
                            [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

// Gives x the gradient `values`, of the shape that x was broadcast to, by summing over the repeated axes.
template <Real T>
void sum_into(Backward& pass, const Tensor& x, const T* values, const Shape& full) {
  const Output<T> dx = pass.into<T>(x);
  const Axes& kept = x.shape().padded();
  Axes left = full.padded();
  int64_t outer = 1;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    int64_t count = 1;
    for (; axis < kMaxRank && kept[axis] == 1; ++axis) count *= std::exchange(left[axis], 1);
    if (count != 1) {
      int64_t inner = 1;
      for (int later = axis; later < kMaxRank; ++later) inner *= left[later];
      const Output<T> sums = left == kept ? dx : Output<T>{pass.scratch<T>(outer * inner)};
      pass.run(Reduce<T>{Reduction::sum, outer, count, inner, values, sums});
      values = sums.data;
    }
    if (axis < kMaxRank) outer *= left[axis];
  }
}

// Gives x the gradient formula(dy, b, c), computed at the result's shape `full`.
template <Real T>
void chain(Backward& pass, const Tensor& x, const Shape& full, Formula formula, Operand<T> b,
           Operand<T> c = {}) {
  if (!x.requires_grad()) return;
  const bool repeated = x.shape().padded() != full.padded();
  const Output<T> out = repeated ? Output<T>{pass.scratch<T>(full.size())} : pass.into<T>(x);
  pass.run(map_over<T>(full, formula, out, {pass.gradient<T>(), full.strides()}, b, c));
  if (repeated) sum_into<T>(pass, x, out.data, full);
}

// Gives x the result's own gradient.
template <Real T>
void chain_unchanged(Backward& pass, const Tensor& x, const Shape& full) {
  if (x.shape().padded() == full.padded()) {
    pass.pass_to(x);
  } else if (x.requires_grad()) {
    sum_into<T>(pass, x, pass.gradient<T>(), full);
  }
}

}  // namespace tailgrad
