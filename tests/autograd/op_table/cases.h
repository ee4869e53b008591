#pragma once

#include "tests/autograd/op_table.h"

namespace tailgrad {

using Build = std::function<OpProblem(OpInputs&)>;

// On both sides of every vector's, tile's and warp's width.
inline constexpr std::array<int64_t, 6> kWidths{1, 7, 16, 64, 130, 256};

inline constexpr std::array kReductions{Reduction::sum, Reduction::mean, Reduction::max};
inline std::string_view name(Reduction reduction) {
  return reduction == Reduction::sum ? "sum" : reduction == Reduction::mean ? "mean" : "max";
}
inline Tensor reduce(Reduction reduction, const Tensor& x, int axis) {
  return reduction == Reduction::sum    ? sum(x, axis)
         : reduction == Reduction::mean ? mean(x, axis)
                                        : max(x, axis);
}

struct Table {
  OpCase& add(std::string name, Build build) {
    return cases.emplace_back(OpCase{std::move(name), std::move(build)});
  }
  // Repeats the last case with a NaN in each of its inputs, and with only each one needing a gradient.
  void vary_inputs(int count);

  TableSizes sizes;
  std::vector<OpCase> cases;
};

void add_elementary_cases(Table& table);
void add_fused_cases(Table& table);
void add_graph_cases(Table& table);
void add_path_cases(Table& table);
void add_training_cases(Table& table);

}  // namespace tailgrad
