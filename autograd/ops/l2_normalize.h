#pragma once

#include "autograd/op.h"
#include "kernels/l2_normalize.h"

namespace tailgrad {

// x / sqrt(x.x + epsilon) over the last axis: each row at about length 1, as in GraphSAGE.
inline Tensor l2_normalize(const Tensor& x, double epsilon = 1e-12) {
  Op op("l2_normalize", x);
  op.require_axis(x, -1);
  const int64_t rows = x.shape().size_before(-1);
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const L2Normalize<T> forward{.rows = rows,
                                 .width = x.shape()[-1],
                                 .epsilon = static_cast<T>(epsilon),
                                 .x = x.data<T>(),
                                 .y = y.mutable_data<T>(),
                                 .scales = op.saved<T>(rows)};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(L2NormalizeBackward<T>{forward, pass.gradient<T>(), pass.into<T>(x)});
    });
    return y;
  });
}

}  // namespace tailgrad
