// The soft longest path, against a composition that takes one node at a time.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

// Up to three edges into each node from anywhere nearby: from later nodes, itself and other graphs too.
EdgeList nearby_edges(int32_t nodes, Random& random) {
  EdgeList edges;
  for (int32_t node = 0; node < nodes; ++node) {
    for (uint64_t count = random.bits() % 4; count > 0; --count) {
      edges.sources.push_back(std::clamp(node + 1 - static_cast<int32_t>(random.bits() % 6), 0, nodes - 1));
      edges.targets.push_back(node);
    }
  }
  return edges;
}

Tensor plain_longest_path(const Tensor& durations, const EdgeList& edges, const std::vector<int32_t>& sizes) {
  std::vector<Tensor> finishes;
  for (const int32_t size : sizes) {
    const auto first = static_cast<int32_t>(finishes.size());
    for (int32_t node = first; node < first + size; ++node) {
      std::vector<Tensor> before;
      for (const auto [source, target] : std::views::zip(edges.sources, edges.targets)) {
        if (target == node && source >= first && source < node) before.push_back(finishes[source]);
      }
      Tensor finish = slice(durations, 0, node, node + 1);
      if (!before.empty()) {
        const Tensor all = concat(before, 0);
        const Tensor latest = detach(max(all, 0));
        finish = finish + latest + log(sum(exp(all - latest), 0));
      }
      finishes.push_back(finish);
    }
  }
  finishes.push_back(slice(durations, 0, 0, 0));
  return concat(finishes, 0);
}

Build path_case(const std::vector<int32_t>& sizes, int64_t width, double longest_duration = 2) {
  return [=](OpInputs& in) -> OpProblem {
    const int32_t nodes = std::reduce(sizes.begin(), sizes.end());
    const Tensor durations = in.draw({nodes, width}, -longest_duration / 2, longest_duration);
    const EdgeList edges = nearby_edges(nodes, in.random);
    const Device device = in.options.device;
    return {[=] { return longest_path(durations, {edges, nodes, device}, Segments(sizes, device)); },
            [=] { return plain_longest_path(durations, edges, sizes); }};
  };
}

}  // namespace

void add_path_cases(Table& table) {
  table.add("longest_path/no graphs", path_case({}, 3));
  table.add("longest_path/one node", path_case({1}, 3));
  for (const int64_t width : kWidths) {
    table
        .add(fmt::format("longest_path/0 to 12 nodes, width {}", width),
             path_case({0, 12, 1, 0, 5, 2}, width))
        .large = width > 16;
  }
  table.add("longest_path/many graphs", path_case(std::vector(table.sizes.many_rows / 20, 4), 40)).large =
      true;
  OpCase& deep = table.add("longest_path/a deep graph", path_case({table.sizes.large_graph}, 2));
  deep.large = true;
  deep.slack = 10;  // a weight's exponent is the difference of two long sums
  table.add("longest_path/durations past the range of exp", path_case({20}, 4, 200)).slack = 10;
  table.add("longest_path/three graphs", path_case({3, 9, 2}, 4));
  table.vary_inputs(1);
}

}  // namespace tailgrad
