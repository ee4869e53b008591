#include "autograd/ops.h"
#include "autograd/ops/broadcast.h"

namespace tailgrad {

namespace {

Shape common_shape(const Op& op, const Tensor& a, const Tensor& b) {
  if (a.shape() == b.shape()) return a.shape();
  Axes sizes = a.shape().padded();
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (sizes[axis] == 1) sizes[axis] = b.shape().padded()[axis];
  }
  const auto shape = Shape(std::span(sizes).last(std::max(a.shape().rank(), b.shape().rank())));
  op.require_fit(broadcasts_to(b.shape(), shape), a, b, "from the last axis on, sizes must be equal or 1");
  return shape;
}

template <Real T>
void binary_backward(Backward& pass, Formula formula, const Tensor& a, const Tensor& b, const Tensor& y) {
  const Shape& full = y.shape();
  switch (formula) {
    case Formula::add: chain_unchanged<T>(pass, a, full); return chain_unchanged<T>(pass, b, full);
    case Formula::subtract:
      chain_unchanged<T>(pass, a, full);
      return chain<T>(pass, b, full, Formula::multiply, {.constant = -1});
    case Formula::multiply:
      chain(pass, a, full, Formula::multiply, operand<T>(b));
      return chain(pass, b, full, Formula::multiply, operand<T>(a));
    case Formula::divide:
      chain(pass, a, full, Formula::divide, operand<T>(b));
      return chain(pass, b, full, Formula::divide_back, operand<T>(b), operand<T>(y));
    default:  // the maximum's gradient goes to the greater of the two, the minimum's to the other
      const bool is_maximum = formula == Formula::maximum;
      chain(pass, is_maximum ? a : b, full, Formula::greater_back, operand<T>(a), operand<T>(b));
      return chain(pass, is_maximum ? b : a, full, Formula::greater_back, operand<T>(b), operand<T>(a));
  }
}

Tensor binary(std::string_view name, Formula formula, const Tensor& a, const Tensor& b) {
  const Op op(name, a, b);
  const Tensor y = op.result(common_shape(op, a, b));
  return op.typed([&]<class T>(T) {
    op.run(map_over<T>(y.shape(), formula, {y.mutable_data<T>()}, operand<T>(a), operand<T>(b)));
    op.backward(y, [=](Backward& pass) { binary_backward<T>(pass, formula, a, b, y); });
    return y;
  });
}

// x + number, x * number or x / number. The last two are their own derivative.
Tensor with_number(std::string_view name, Formula formula, const Tensor& x, double number) {
  const Op op(name, x);
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const T constant = static_cast<T>(number);
    op.run(Map<T>{formula, flat(y.size()), {y.mutable_data<T>()}, {x.data<T>()}, {.constant = constant}});
    op.backward(y, [=](Backward& pass) {
      if (formula == Formula::add) return pass.pass_to(x);
      pass.run(
          Map<T>{formula, flat(x.size()), pass.into<T>(x), {pass.gradient<T>()}, {.constant = constant}});
    });
    return y;
  });
}

}  // namespace

Tensor operator+(const Tensor& a, const Tensor& b) { return binary("add", Formula::add, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return binary("subtract", Formula::subtract, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return binary("multiply", Formula::multiply, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return binary("divide", Formula::divide, a, b); }
Tensor maximum(const Tensor& a, const Tensor& b) { return binary("maximum", Formula::maximum, a, b); }
Tensor minimum(const Tensor& a, const Tensor& b) { return binary("minimum", Formula::minimum, a, b); }

Tensor operator+(const Tensor& a, double b) { return with_number("add", Formula::add, a, b); }
Tensor operator*(const Tensor& a, double b) { return with_number("multiply", Formula::multiply, a, b); }
Tensor operator/(const Tensor& a, double b) { return with_number("divide", Formula::divide, a, b); }
Tensor operator-(double a, const Tensor& b) { return -b + a; }
Tensor operator/(double a, const Tensor& b) { return Tensor::full({}, a, b.options()) / b; }

}  // namespace tailgrad
