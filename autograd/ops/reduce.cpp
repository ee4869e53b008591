#include "autograd/ops.h"
#include "autograd/ops/broadcast.h"

namespace tailgrad {

namespace {

// `full` is [outer, count, inner].
template <Real T>
void reduce_backward(Backward& pass, Reduction reduction, const Tensor& x, const Shape& full, const T* y) {
  const Shape reduced = full.with(1, 1);
  const Operand<T> dy{pass.gradient<T>(), reduced.strides()};
  if (reduction != Reduction::max) {
    const T terms = reduction == Reduction::mean ? static_cast<T>(full[1]) : 1;
    return pass.run(map_over<T>(full, Formula::divide, pass.into<T>(x), dy, {.constant = terms}));
  }
  T* is_maximum = pass.scratch<T>(full.size());
  T* shares = pass.scratch<T>(reduced.size());
  pass.run(map_over<T>(full, Formula::equal, {is_maximum}, {x.data<T>(), full.strides()},
                       {y, reduced.strides()}, {.constant = 1}));
  pass.run(Reduce<T>{Reduction::sum, full[0], full[1], full[2], is_maximum, {shares}});
  pass.run(map_over<T>(reduced, Formula::divide, {shares}, dy, {shares, reduced.strides()}));
  pass.run(map_over<T>(full, Formula::multiply, pass.into<T>(x), {is_maximum, full.strides()},
                       {shares, reduced.strides()}));
}

Tensor reduce(const Op& op, Reduction reduction, const Tensor& x, const Shape& full, const Shape& result) {
  op.require(reduction == Reduction::sum || full[1] > 0, "the shape {} leaves nothing to reduce", x.shape());
  const Tensor y = op.result(result);
  return op.typed([&]<class T>(T) {
    T* out = y.mutable_data<T>();
    op.run(Reduce<T>{reduction, full[0], full[1], full[2], x.data<T>(), {out}});
    op.backward(y, [=](Backward& pass) { reduce_backward<T>(pass, reduction, x, full, out); });
    return y;
  });
}

Tensor reduce_all(std::string_view name, Reduction reduction, const Tensor& x) {
  return reduce(Op(name, x), reduction, x, {1, x.size(), 1}, {});
}

Tensor reduce_axis(std::string_view name, Reduction reduction, const Tensor& x, int axis) {
  const Op op(name, x);
  op.require_axis(x, axis);
  return reduce(op, reduction, x, x.shape().around(axis), x.shape().without(axis));
}

}  // namespace

Tensor sum(const Tensor& x) { return reduce_all("sum", Reduction::sum, x); }
Tensor mean(const Tensor& x) { return reduce_all("mean", Reduction::mean, x); }
Tensor max(const Tensor& x) { return reduce_all("max", Reduction::max, x); }
Tensor sum(const Tensor& x, int axis) { return reduce_axis("sum", Reduction::sum, x, axis); }
Tensor mean(const Tensor& x, int axis) { return reduce_axis("mean", Reduction::mean, x, axis); }
Tensor max(const Tensor& x, int axis) { return reduce_axis("max", Reduction::max, x, axis); }

}  // namespace tailgrad
