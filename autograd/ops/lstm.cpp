#include "kernels/lstm.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor lstm(const Tensor& x, const Tensor& weights) {
  Op op("lstm", x, weights);
  constexpr std::string_view kExpected =
      "expected [batch, steps, inputs] and [hidden + inputs + 1, 4 * hidden]";
  op.require_fit(x.shape().rank() == 3 && weights.shape().rank() == 2, x, weights, kExpected);
  const int64_t inputs = x.shape()[2];
  const int64_t hidden = weights.shape()[1] / 4;
  op.require_fit(hidden > 0 && weights.shape() == Shape{hidden + inputs + 1, 4 * hidden}, x, weights,
                 kExpected);
  op.require(x.shape()[1] > 0, "the shape {} has no steps", x.shape());
  op.require(hidden <= kMaxLstmWidth && inputs <= kMaxLstmWidth,
             "{} inputs and {} hidden units are past the limit of {} each", inputs, hidden, kMaxLstmWidth);
  const Tensor y = op.result({x.shape()[0], hidden});
  return op.typed([&]<class T>(T) {
    LstmSequence<T> forward{x.shape()[0],      x.shape()[1],       inputs, hidden, x.data<T>(),
                            weights.data<T>(), y.mutable_data<T>()};
    if (op.needs_gradient()) forward.saved = op.saved<T>(forward.saved_size());
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(LstmSequenceBackward<T>{forward, pass.gradient<T>(), pass.into<T>(x), pass.into<T>(weights)});
    });
    return y;
  });
}

}  // namespace tailgrad
