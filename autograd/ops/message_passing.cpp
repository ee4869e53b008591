#include "kernels/message_passing.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

namespace {

Tensor aggregate(std::string_view name, const Tensor& x, const Adjacency& graph, Reduction reduction,
                 const Tensor& weights) {
  Op op(name, x, weights);
  op.require_device(graph.device());
  op.require_rows(x, graph.source_count(), "sources");
  if (weights.defined()) {
    op.require(weights.shape() == Shape{graph.edge_count()}, "the weights have the shape {}, not [{}]",
               weights.shape(), graph.edge_count());
  }
  const Tensor y = op.result(x.shape().with(0, graph.target_count()));
  return op.typed([&]<class T>(T) {
    const Aggregate<T> forward{
        .reduction = reduction,
        .csr = graph.incoming(),
        .width = x.shape().size_after(0),
        .x = x.data<T>(),
        .weights = weights.defined() ? weights.data<T>() : nullptr,
        .out = {y.mutable_data<T>()},
        .winners = reduction == Reduction::max ? op.saved<int32_t>(y.size()) : nullptr};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(AggregateBackward<T>{forward, graph.outgoing(), pass.gradient<T>(), pass.into<T>(x),
                                    pass.into<T>(weights)});
    });
    return y;
  });
}

}  // namespace

Tensor message_passing(const Tensor& x, const Adjacency& graph, Reduction reduction, const Tensor& weights) {
  return aggregate("message_passing", x, graph, reduction, weights);
}

Tensor pool(const Tensor& x, const Index& group_of_row, Reduction reduction, const Tensor& weights) {
  return aggregate("pool", x, group_of_row.adjacency(), reduction, weights);
}

}  // namespace tailgrad
