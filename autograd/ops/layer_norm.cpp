#include "kernels/layer_norm.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double epsilon) {
  Op op("layer_norm", x, gain, bias);
  op.require_axis(x, -1);
  const int64_t rows = x.shape().size_before(-1);
  const int64_t width = x.shape()[-1];
  op.require_fit(gain.shape() == Shape{width}, x, gain, "expected [..., width] and a gain [width]");
  op.require_fit(bias.shape() == Shape{width}, x, bias, "expected [..., width] and a bias [width]");
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const NormalizeRows<T> forward{
        rows,           width,          static_cast<T>(epsilon), x.data<T>(),
        gain.data<T>(), bias.data<T>(), y.mutable_data<T>(),     op.saved<T>(rows * 2)};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(NormalizeRowsBackward<T>{forward, pass.gradient<T>(), pass.into_or_scratch<T>(x),
                                        pass.into_or_scratch<T>(gain), pass.into_or_scratch<T>(bias)});
    });
    return y;
  });
}

}  // namespace tailgrad
