#include "autograd/op.h"
#include "autograd/ops.h"
#include "kernels/gemm.h"
#include "kernels/reduce.h"

namespace tailgrad {

namespace {

Tensor product(std::string_view name, const Tensor& x, const Tensor& weight, const Tensor& bias, bool relu) {
  const Op op(name, x, weight, bias);
  op.require_fit(x.shape().rank() >= 1 && weight.shape().rank() == 2 && x.shape()[-1] == weight.shape()[0], x,
                 weight, "expected [..., k] and [k, n]");
  const int64_t rows = x.shape().size_before(-1);
  const int64_t in = weight.shape()[0];
  const int64_t out = weight.shape()[1];
  if (bias.defined())
    op.require_fit(bias.shape() == Shape{out}, weight, bias, "expected [k, n] and a bias [n]");

  const Tensor y = op.result(x.shape().with(-1, out));
  return op.typed([&]<class T>(T) {
    op.run(Gemm<T>{.m = rows,
                   .n = out,
                   .k = in,
                   .a = x.data<T>(),
                   .b = weight.data<T>(),
                   .out = {y.mutable_data<T>()},
                   .bias = bias.defined() ? bias.data<T>() : nullptr,
                   .relu = relu});
    op.backward(y, [=](Backward& pass) {
      const T* dy = pass.gradient<T>();
      if (relu) {
        T* masked = pass.scratch<T>(y.size());
        pass.run(Map<T>{Formula::relu_back, flat(y.size()), {masked}, {dy}, {y.data<T>()}});
        dy = masked;
      }
      if (const Output<T> dx = pass.into<T>(x); dx.data != nullptr) {
        pass.run(Gemm<T>{
            .m = rows, .n = in, .k = out, .a = dy, .b = weight.data<T>(), .transpose_b = true, .out = dx});
      }
      if (const Output<T> dweight = pass.into<T>(weight); dweight.data != nullptr) {
        pass.run(Gemm<T>{
            .m = in, .n = out, .k = rows, .a = x.data<T>(), .transpose_a = true, .b = dy, .out = dweight});
      }
      if (const Output<T> dbias = pass.into<T>(bias); dbias.data != nullptr) {
        pass.run(Reduce<T>{Reduction::sum, 1, rows, out, dy, dbias});
      }
    });
    return y;
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) { return product("matmul", a, b, {}, false); }

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, Activation activation) {
  return product("linear", x, weight, bias, activation == Activation::relu);
}

}  // namespace tailgrad
