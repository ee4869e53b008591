#pragma once

#include <functional>

#include "autograd/ops.h"
#include "bench/ladder/rungs.h"

namespace tailgrad::ladder {

// A function that runs the rung on x [nodes, width]. It has run once, and has agreed with the CPU's op.
inline std::function<void()> checked(const Rung& rung, const Tensor& x, const EdgeList& edges) {
  const int64_t nodes = x.shape()[0];
  const Adjacency graph(edges, nodes, x.device());
  const Ids sources(edges.sources, x.device());
  const Ids targets(edges.targets, x.device());
  const Tensor out = Tensor::full(x.shape(), NAN, x.options());
  const auto run = [=] {
    rung.run({{Reduction::sum,
               graph.incoming(),
               x.shape()[1],
               x.data<float>(),
               nullptr,
               {out.mutable_data<float>()}},
              sources.data(),
              targets.data()});
  };
  run();
  const Tensor expected = message_passing(x.to({}), Adjacency(edges, nodes));
  const double error = max(abs(out.to({}) - expected)).item();
  require(error <= 1e-4 * max(abs(expected)).item(), "the rung '{}' is off by {}", rung.method, error);
  return run;
}

}  // namespace tailgrad::ladder
