#include "kernels/segment_softmax.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor segment_softmax(const Tensor& logits, const Adjacency& graph) {
  const Op op("segment_softmax", logits);
  op.require_device(graph.device());
  op.require_rows(logits, graph.edge_count(), "edges");
  const Tensor y = op.result(logits.shape());
  return op.typed([&]<class T>(T) {
    const SegmentSoftmax<T> forward{graph.incoming(), logits.shape().size_after(0), logits.data<T>(),
                                    y.mutable_data<T>()};
    op.run(forward);
    op.backward(y, [forward, logits, graph](Backward& pass) {
      pass.run(SegmentSoftmaxBackward<T>{forward, pass.gradient<T>(), pass.into<T>(logits)});
    });
    return y;
  });
}

}  // namespace tailgrad
