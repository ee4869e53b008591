#include "kernels/gather.h"

#include "autograd/op.h"
#include "autograd/ops.h"
#include "base/threads.h"
#include "kernels/message_passing.h"

namespace tailgrad {

namespace {

// A batch's index is used once, and grouping it costs more than the sums. A longer one needs its sums in
// pairs.
bool scatters(const Index& index, int64_t width) {
  constexpr int64_t kLongest = 1 << 15;
  return index.device() == Device::cpu && index.size() <= kLongest &&
         part_count((index.size() + index.range()) * width, 1 << 16) == 1;
}

}  // namespace

Tensor gather(const Tensor& x, const Index& index) {
  const Op op("gather", x);
  op.require_device(index.device());
  op.require_rows(x, index.range(), "ids that the index may hold");
  const int64_t width = x.shape().size_after(0);
  const Tensor y = op.result(x.shape().with(0, index.size()));
  return op.typed([&]<class T>(T) {
    op.run(Gather<T>{index.size(), width, x.data<T>(), index.ids().data(), y.mutable_data<T>()});
    op.backward(y, [=](Backward& pass) {
      const T* dy = pass.gradient<T>();
      const Output<T> dx = pass.into<T>(x);
      if (scatters(index, width))
        return Scatter<T>{index.size(), index.range(), width, dy, index.ids().data(), dx}.cpu();
      // Each row sums the gradients of the places that took it, which needs no atomics.
      pass.run(Aggregate<T>{.reduction = Reduction::sum,
                            .csr = index.adjacency().incoming(),
                            .width = width,
                            .x = dy,
                            .out = dx});
    });
    return y;
  });
}

}  // namespace tailgrad
