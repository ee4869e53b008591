#include "autograd/ops.h"
#include "autograd/ops/broadcast.h"

namespace tailgrad {

namespace {

// Copies `part` [outer, count, inner] out of, or into, a longer array with the strides of `whole`.
template <Real T>
Map<T> copy_out(const Shape& part, const Shape& whole, const T* from, Output<T> to) {
  return map_over<T>(part, Formula::copy, to, {from, whole.strides()});
}

template <Real T>
Map<T> copy_in(const Shape& part, const Shape& whole, const T* from, Output<T> to) {
  return {Formula::copy, part.padded(), to, {from, part.strides()}, {}, {}, whole.strides()};
}

// `shape` is the result's.
template <Real T>
Map<T> swap_last_axes(const Shape& shape, const T* from, Output<T> to) {
  Axes strides = shape.strides();
  strides[kMaxRank - 2] = 1;
  strides[kMaxRank - 1] = shape[-2];
  return map_over<T>(shape, Formula::copy, to, {from, strides});
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Op op("reshape", x);
  op.require(shape.size() == x.size(), "shapes {} and {} differ in size", x.shape(), shape);
  Tensor y = op.result_viewing(x, shape);
  op.backward(y, [x](Backward& pass) { pass.pass_to(x); });
  return y;
}

Tensor detach(const Tensor& x) {
  const NoGrad not_recording;
  return Op("detach", x).result_viewing(x, x.shape());
}

Tensor transpose(const Tensor& x) {
  const Op op("transpose", x);
  op.require_axis(x, -2);
  const Tensor y = op.result(x.shape().with(-2, x.shape()[-1]).with(-1, x.shape()[-2]));
  return op.typed([&]<class T>(T) {
    op.run(swap_last_axes<T>(y.shape(), x.data<T>(), {y.mutable_data<T>()}));
    op.backward(
        y, [x](Backward& pass) { pass.run(swap_last_axes(x.shape(), pass.gradient<T>(), pass.into<T>(x))); });
    return y;
  });
}

Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end) {
  const Op op("slice", x);
  op.require_axis(x, axis);
  op.require(0 <= begin && begin <= end && end <= x.shape()[axis],
             "[{}, {}) is outside axis {} of the shape {}", begin, end, axis, x.shape());
  const Tensor y = op.result(x.shape().with(axis, end - begin));
  const Shape whole = x.shape().around(axis);
  const Shape part = y.shape().around(axis);
  const int64_t start = begin * whole[2];
  return op.typed([&]<class T>(T) {
    op.run(copy_out<T>(part, whole, x.data<T>() + start, {y.mutable_data<T>()}));
    op.backward(y, [=](Backward& pass) {
      const Output<T> dx = pass.into<T>(x);
      if (!dx.accumulate) pass.run(Map<T>{Formula::copy, flat(x.size()), dx, {.constant = 0}});
      pass.run(copy_in<T>(part, whole, pass.gradient<T>(), {dx.data + start, true}));
    });
    return y;
  });
}

Tensor concat(std::span<const Tensor> parts, int axis) {
  require(!parts.empty(), "concat: there is nothing to join");
  Op op("concat", parts[0]);
  op.require_axis(parts[0], axis);
  int64_t length = parts[0].shape()[axis];
  for (const Tensor& part : parts.subspan(1)) {
    op.add_input(part);
    op.require_fit(
        part.shape().has_axis(axis) && part.shape().with(axis, 0) == parts[0].shape().with(axis, 0), parts[0],
        part, "only the joined axis may differ");
    length += part.shape()[axis];
  }
  const Tensor y = op.result(parts[0].shape().with(axis, length));
  const Shape whole = y.shape().around(axis);
  return op.typed([&]<class T>(T) {
    int64_t start = 0;
    for (const Tensor& x : parts) {
      const Shape part = x.shape().around(axis);
      op.run(copy_in<T>(part, whole, x.data<T>(), {y.mutable_data<T>() + start}));
      op.backward(y, [=](Backward& pass) {
        if (x.requires_grad()) pass.run(copy_out(part, whole, pass.gradient<T>() + start, pass.into<T>(x)));
      });
      start += part[1] * part[2];
    }
    return y;
  });
}

}  // namespace tailgrad
