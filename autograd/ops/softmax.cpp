#include "kernels/softmax.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

namespace {

Tensor softmax_or_log(std::string_view name, const Tensor& x, bool logarithm) {
  const Op op(name, x);
  op.require_axis(x, -1);
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const Softmax<T> forward{x.shape().size_before(-1), x.shape()[-1], logarithm, x.data<T>(),
                             y.mutable_data<T>()};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(SoftmaxBackward<T>{forward, pass.gradient<T>(), pass.into<T>(x)});
    });
    return y;
  });
}

}  // namespace

Tensor softmax(const Tensor& x) { return softmax_or_log("softmax", x, false); }
Tensor log_softmax(const Tensor& x) { return softmax_or_log("log_softmax", x, true); }

}  // namespace tailgrad
