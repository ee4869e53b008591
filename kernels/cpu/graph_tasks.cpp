#include "kernels/cpu/graph_tasks.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/shares.h"

namespace tailgrad {
namespace {

constexpr int32_t kTinyGraph = 8;

// Moving a query in and out of the lanes costs about as much as 32 keys.
int64_t head_cost(int64_t nodes) { return nodes > kTinyGraph ? nodes * (nodes + 32) : 0; }

// All pairs of a run of tiny graphs. Both directions have the same offsets and columns.
class Pairs {
 public:
  Pairs() { offsets_[0] = 0; }

  bool fits(int32_t size) const { return size <= kTinyGraph && nodes_ + size <= kNodes; }

  void add_graph(int32_t size) {
    for (int32_t row = 0; row < size; ++row) {
      for (int32_t column = 0; column < size; ++column) {
        const int32_t edge = edges_ + row * size + column;
        columns_[edge] = nodes_ + column;
        ids_[edge] = edge;
        transposed_ids_[edge] = edges_ + column * size + row;
      }
      offsets_[nodes_ + row + 1] = edges_ + (row + 1) * size;
    }
    nodes_ += size;
    edges_ += size * size;
  }

  Csr incoming() const { return {nodes_, edges_, kTinyGraph, offsets_.data(), columns_.data(), ids_.data()}; }
  Csr outgoing() const {
    return {nodes_, edges_, kTinyGraph, offsets_.data(), columns_.data(), transposed_ids_.data()};
  }

 private:
  static constexpr int32_t kNodes = 64;
  static constexpr int32_t kEdges = kNodes * kTinyGraph;

  int32_t nodes_ = 0, edges_ = 0;
  std::array<int32_t, kNodes + 1> offsets_;
  std::array<int32_t, kEdges> columns_, ids_, transposed_ids_;
};

}  // namespace

template <class T>
void for_tiny_graphs(const GraphAttention<T>& kernel,
                     FunctionRef<void(const EdgeAttention<T>&, const Csr&, int64_t)> body) {
  const auto size = [&](int64_t graph) { return kernel.offsets[graph + 1] - kernel.offsets[graph]; };
  int64_t pair_count = 0;
  for (int32_t graph = 0; graph < kernel.graphs; ++graph) {
    if (size(graph) <= kTinyGraph) pair_count += int64_t{size(graph)} * size(graph);
  }
  if (pair_count == 0) return;

  const int64_t width = int64_t{kernel.attention.heads} * kernel.attention.head_width;
  for_shares(kernel.graphs, pair_count * (3 * width + 16) / kernel.graphs, [&](int64_t graph, int64_t end) {
    while (graph < end) {
      const int64_t start = kernel.offsets[graph] * width;
      Pairs pairs;
      while (graph < end && pairs.fits(size(graph))) pairs.add_graph(size(graph++));
      while (graph < end && size(graph) > kTinyGraph) ++graph;
      if (pairs.incoming().rows == 0) continue;

      Attention<T> attention = kernel.attention;
      for (const T** operand : {&attention.q, &attention.k, &attention.v}) *operand += start;
      attention.out += start;
      attention.statistics = nullptr;  // the backward pass may cut the runs elsewhere
      body({attention, pairs.incoming()}, pairs.outgoing(), start);
    }
  });
}

template void for_tiny_graphs(const GraphAttention<float>&,
                              FunctionRef<void(const EdgeAttention<float>&, const Csr&, int64_t)>);
template void for_tiny_graphs(const GraphAttention<double>&,
                              FunctionRef<void(const EdgeAttention<double>&, const Csr&, int64_t)>);

Tasks::Tasks(int32_t graphs, const int32_t* offsets, int64_t heads, int64_t head_width, int64_t panel)
    : graphs_(graphs), offsets_(offsets), heads_(heads), panel_(panel) {
  int64_t panels = 0;
  for (int32_t graph = 0; graph < graphs; ++graph) {
    total_cost_ += heads * head_cost(size(graph));
    if (size(graph) > kTinyGraph) panels += heads * divide_up(size(graph), panel);
  }
  const int64_t pair_cost = 2 + 2 * head_width / kProductsPerValue;
  parts_ = share_count(panels, pair_cost * total_cost_ / std::max<int64_t>(panels, 1));
}

void Tasks::for_each(int part, FunctionRef<void(const Task&)> body) const {
  const int64_t begin = total_cost_ / parts_ * part;
  const int64_t end = part + 1 == parts_ ? total_cost_ : total_cost_ / parts_ * (part + 1);
  int64_t done = 0;
  for (int32_t graph = 0; graph < graphs_ && done < end; ++graph) {
    const int64_t nodes = size(graph);
    const int64_t cost = head_cost(nodes);
    const auto query_at = [&](int64_t point) {
      if (point <= done || point >= done + cost) return point <= done ? 0 : nodes;
      return std::min(round_up((point - done) / (cost / nodes), panel_), nodes);
    };
    for (int64_t head = 0; head < heads_ && cost > 0; ++head, done += cost) {
      const Task task{offsets_[graph], nodes, head, query_at(begin), query_at(end), size(graph + 1)};
      if (task.begin < task.end) body(task);
    }
  }
}

}  // namespace tailgrad
