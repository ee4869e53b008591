#include "kernels/dropout.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor dropout(const Tensor& x, double rate, uint64_t seed, const RowKeys& row_keys) {
  const Op op("dropout", x);
  op.require(rate >= 0 && rate < 1, "the rate must be from 0 to under 1, not {}", rate);
  op.require_axis(x, 0);
  if (row_keys.data() != nullptr) {
    op.require_device(row_keys.device());
    op.require_rows(x, static_cast<int64_t>(row_keys.size()), "keys");
  }
  if (rate == 0) return x;
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    const auto masked = [=](const T* values, Output<T> out) {
      return Dropout<T>{.rows = x.shape()[0],
                        .width = x.shape().size_after(0),
                        .threshold = static_cast<uint32_t>(rate * 0x1p32),
                        .scale = static_cast<T>(1 / (1 - rate)),
                        .seed = mix_keys(seed, 0),  // or nearby seeds would give shifted copies of one mask
                        .row_keys = row_keys.data(),
                        .x = values,
                        .out = out};
    };
    op.run(masked(x.data<T>(), {y.mutable_data<T>()}));
    op.backward(y, [=](Backward& pass) { pass.run(masked(pass.gradient<T>(), pass.into<T>(x))); });
    return y;
  });
}

}  // namespace tailgrad
