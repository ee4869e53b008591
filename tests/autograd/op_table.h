#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "autograd/ops.h"

// The one seeded table of op cases. It drives the comparison with plain compositions, the gradient check, and
// the comparison of every back end and precision with float64 on the CPU.
namespace tailgrad {

struct OpCase;

// Draws a case's inputs, with the same values in every precision and on every device, and keeps a list of
// them.
class OpInputs {
 public:
  OpInputs(const OpCase& op_case, TensorOptions options);

  Tensor draw(const Shape& shape, double low = -2, double high = 2);
  Tensor from(std::vector<double> values, const Shape& shape);
  // One that needs no gradient.
  Tensor constant(const Shape& shape, double low = -2, double high = 2);

  TensorOptions options;
  Random random;
  std::vector<Tensor> parameters;  // the inputs that need a gradient

 private:
  const OpCase& case_;
  int count_ = 0;
};

struct OpProblem {
  std::function<Tensor()> op;
  // For a fused op, its plain composition. For an elementary one, scalar loops, which give no gradient.
  std::function<Tensor()> reference;
};

struct OpCase {
  std::string name;  // "op/details"
  std::function<OpProblem(OpInputs&)> build;
  double slack = 1;  // widens tolerances, where the problem itself magnifies rounding
  bool large = false;
  bool smooth = true;                   // false at kinks and infinities, where differences say nothing
  std::optional<int> nan_in;            // the input whose middle element is a NaN
  std::optional<int> only_gradient_of;  // the other inputs are constants
};

// The very large cases' sizes.
struct TableSizes {
  int32_t hub_edges = 100'000;
  int32_t many_rows = 5'000;
  int32_t large_graph = 700;
};
inline constexpr TableSizes kSmallTable{2'500, 600, 140};

std::vector<OpCase> op_table(const TableSizes& sizes = {});

struct NamedValues {
  std::string name;
  Shape shape;
  std::vector<double> values;
};

// The result; each parameter's gradient after one backward pass, which overwrites; and each after a second,
// which accumulates. A case with a NaN runs the same passes but gives only its result.
using OpOutputs = std::vector<NamedValues>;
OpOutputs run_case(const OpCase& op_case, TensorOptions options,
                   std::function<Tensor()> OpProblem::* which = &OpProblem::op);

// Where `actual`, computed in `dtype`, first differs from `expected`, or nothing if they agree. `expected`
// should come from float64. A NaN agrees only with a NaN.
std::string first_difference(const OpCase& op_case, DType dtype, const OpOutputs& actual,
                             const OpOutputs& expected);

// The first difference between the case run with these options and in float64 on the CPU.
std::string difference_from_cpu(const OpCase& op_case, TensorOptions options);

}  // namespace tailgrad
