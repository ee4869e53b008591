#include "kernels/attention.h"

#include <cmath>

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

namespace {

void check_heads(const Op& op, const Tensor& q, const Tensor& k, const Tensor& v, int heads) {
  op.require_fit(q.shape().rank() == 2 && k.shape().rank() == 2 && q.shape()[1] == k.shape()[1], q, k,
                 "q and k must be matrices of one width");
  op.require_fit(k.shape() == v.shape(), k, v, "k and v must have one shape");
  const int64_t width = q.shape()[1];
  op.require(heads > 0 && width > 0 && width % heads == 0, "the shape {} does not split into {} heads",
             q.shape(), heads);
  op.require(width / heads <= kMaxHeadWidth, "a head is {} wide, and the limit is {}; use more heads",
             width / heads, kMaxHeadWidth);
}

template <Real T>
Attention<T> attention_of(Op& op, const Tensor& q, const Tensor& k, const Tensor& v, int heads,
                          const Tensor& y) {
  const auto head_width = static_cast<int32_t>(q.shape()[1] / heads);
  return {.heads = heads,
          .head_width = head_width,
          .scale = static_cast<T>(1 / std::sqrt(head_width)),
          .q = q.data<T>(),
          .k = k.data<T>(),
          .v = v.data<T>(),
          .out = y.mutable_data<T>(),
          .statistics = op.saved<T>(q.shape()[0] * heads * 2)};
}

template <Real T>
AttentionGradients<T> gradients_of(Backward& pass, const Tensor& q, const Tensor& k, const Tensor& v) {
  return {pass.gradient<T>(), pass.into_or_scratch<T>(q), pass.into_or_scratch<T>(k),
          pass.into_or_scratch<T>(v)};
}

}  // namespace

Tensor edge_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Adjacency& graph, int heads,
                      const Tensor& bias) {
  Op op("edge_attention", q, k, v, bias);
  op.require_device(graph.device());
  check_heads(op, q, k, v, heads);
  op.require_rows(q, graph.target_count(), "targets");
  op.require_rows(k, graph.source_count(), "sources");
  if (bias.defined()) {
    const Shape expected{graph.edge_count(), heads};
    op.require(bias.shape() == expected, "the bias has the shape {}, not {}", bias.shape(), expected);
  }
  const Tensor y = op.result(q.shape());
  return op.typed([&]<class T>(T) {
    const EdgeAttention<T> forward{attention_of<T>(op, q, k, v, heads, y), graph.incoming(),
                                   bias.defined() ? bias.data<T>() : nullptr};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(EdgeAttentionBackward<T>{forward, graph.outgoing(), gradients_of<T>(pass, q, k, v),
                                        pass.into<T>(bias)});
    });
    return y;
  });
}

Tensor graph_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Segments& graphs, int heads) {
  Op op("graph_attention", q, k, v);
  op.require_device(graphs.device());
  check_heads(op, q, k, v, heads);
  op.require_rows(q, graphs.rows(), "nodes");
  op.require_rows(k, graphs.rows(), "nodes");
  const Tensor y = op.result(q.shape());
  return op.typed([&]<class T>(T) {
    const GraphAttention<T> forward{attention_of<T>(op, q, k, v, heads, y), graphs.count(), graphs.rows(),
                                    graphs.longest(), graphs.offsets()};
    op.run(forward);
    op.backward(y, [forward, q, k, v, graphs](Backward& pass) {
      pass.run(GraphAttentionBackward<T>{forward, gradients_of<T>(pass, q, k, v)});
    });
    return y;
  });
}

}  // namespace tailgrad
