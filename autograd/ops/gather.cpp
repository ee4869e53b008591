#include "kernels/gather.h"

#include "autograd/op.h"
#include "autograd/ops.h"
#include "kernels/message_passing.h"

namespace tailgrad {

Tensor gather(const Tensor& x, const Index& index) {
  const Op op("gather", x);
  op.require_device(index.device());
  op.require_rows(x, index.range(), "ids that the index may hold");
  const int64_t width = x.shape().size_after(0);
  const Tensor y = op.result(x.shape().with(0, index.size()));
  return op.typed([&]<class T>(T) {
    op.run(Gather<T>{index.size(), width, x.data<T>(), index.ids().data(), y.mutable_data<T>()});
    // Each row sums the gradients of the places that took it, which needs no atomics.
    op.backward(y, [=](Backward& pass) {
      pass.run(Aggregate<T>{.reduction = Reduction::sum,
                            .csr = index.adjacency().incoming(),
                            .width = width,
                            .x = pass.gradient<T>(),
                            .out = pass.into<T>(x)});
    });
    return y;
  });
}

}  // namespace tailgrad
