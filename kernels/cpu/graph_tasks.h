#pragma once

#include "base/function_ref.h"
#include "kernels/attention.h"

// How threads divide all-pairs attention. Each graph goes either to `for_tiny_graphs` or to `Tasks`.

namespace tailgrad {

// A graph of a few nodes would leave most lanes empty, so its pairs become edges. Calls
// body(pairs, transposed, start) for runs of such graphs, whose values begin at `start` in each operand.
template <class T>
void for_tiny_graphs(const GraphAttention<T>& kernel,
                     FunctionRef<void(const EdgeAttention<T>&, const Csr&, int64_t)> body);

// Some of the queries of one head of one graph.
struct Task {
  int64_t first_node, nodes, head;
  int64_t begin, end;  // counted from `first_node`
  int64_t next_nodes;  // in the next graph
};

// Divides the queries of all heads of all graphs into parts of even cost, at multiples of `panel` queries.
class Tasks {
 public:
  template <class T>
  Tasks(const GraphAttention<T>& kernel, int64_t panel)
      : Tasks(kernel.graphs, kernel.offsets, kernel.attention.heads, kernel.attention.head_width, panel) {}

  int parts() const { return parts_; }
  void for_each(int part, FunctionRef<void(const Task&)> body) const;

 private:
  Tasks(int32_t graphs, const int32_t* offsets, int64_t heads, int64_t head_width, int64_t panel);
  int64_t size(int32_t graph) const { return graph < graphs_ ? offsets_[graph + 1] - offsets_[graph] : 0; }

  int32_t graphs_;
  const int32_t* offsets_;
  int64_t heads_, panel_;
  int64_t total_cost_ = 0;
  int parts_ = 1;
};

}  // namespace tailgrad
