#include "kernels/longest_path.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor longest_path(const Tensor& durations, const Adjacency& edges, const Segments& graphs) {
  Op op("longest_path", durations);
  op.require_device(edges.device());
  op.require_device(graphs.device());
  op.require_rows(durations, edges.source_count(), "sources");
  op.require_rows(durations, edges.target_count(), "targets");
  op.require_rows(durations, graphs.rows(), "nodes");
  const Tensor y = op.result(durations.shape());
  return op.typed([&]<class T>(T) {
    const LongestPath<T> forward{.incoming = edges.incoming(),
                                 .graphs = graphs.count(),
                                 .offsets = graphs.offsets(),
                                 .width = durations.shape().size_after(0),
                                 .durations = durations.data<T>(),
                                 .starts = op.saved<T>(durations.size()),
                                 .finishes = y.mutable_data<T>()};
    op.run(forward);
    op.backward(y, [forward, durations, edges, graphs](Backward& pass) {
      pass.run(LongestPathBackward<T>{forward, edges.outgoing(), pass.gradient<T>(),
                                      pass.scratch<T>(durations.size()), pass.into<T>(durations)});
    });
    return y;
  });
}

}  // namespace tailgrad
