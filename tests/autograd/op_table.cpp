#include "tests/autograd/op_table.h"

#include <cmath>

#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

uint64_t key_of(const std::string& name) {
  uint64_t key = 0;
  for (const unsigned char letter : name) key = mix_keys(key, letter);
  return key;
}

// Rounded to float32, so that both precisions start from the same numbers.
std::vector<double> drawn(int64_t count, double low, double high, Random& random) {
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<float>(random.uniform(low, high));
  return values;
}

// The size against which errors are measured. Values that cancel to zero are left with their terms' rounding.
double typical_size(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  const double size = std::sqrt(squares / static_cast<double>(values.size()));
  return size > 1e-10 ? size : 1;
}

}  // namespace

OpInputs::OpInputs(const OpCase& op_case, TensorOptions options)
    : options(options), random(key_of(op_case.name)), case_(op_case) {}

Tensor OpInputs::draw(const Shape& shape, double low, double high) {
  return from(drawn(shape.size(), low, high, random), shape);
}

Tensor OpInputs::from(std::vector<double> values, const Shape& shape) {
  const int number = count_++;
  if (case_.nan_in == number) values.at(values.size() / 2) = NAN;
  Tensor tensor = Tensor::from(values, shape, options);
  if (case_.only_gradient_of.value_or(number) != number) return tensor;
  return parameters.emplace_back(tensor.as_parameter());
}

Tensor OpInputs::constant(const Shape& shape, double low, double high) {
  return Tensor::from(drawn(shape.size(), low, high, random), shape, options);
}

void Table::vary_inputs(int count) {
  const OpCase plain = cases.back();
  for (int input = 0; input < count; ++input) {
    OpCase& spoiled = cases.emplace_back(plain);
    spoiled.name += fmt::format(", NaN in input {}", input);
    spoiled.nan_in = input;
    spoiled.smooth = false;
    if (count == 1) continue;
    OpCase& partial = cases.emplace_back(plain);
    partial.name += fmt::format(", gradient of input {} only", input);
    partial.only_gradient_of = input;
  }
}

std::vector<OpCase> op_table(const TableSizes& sizes) {
  Table table{sizes};
  add_elementary_cases(table);
  add_fused_cases(table);
  add_graph_cases(table);
  add_path_cases(table);
  add_training_cases(table);
  return std::move(table.cases);
}

OpOutputs run_case(const OpCase& op_case, TensorOptions options, std::function<Tensor()> OpProblem::* which) {
  OpInputs inputs(op_case, options);
  const OpProblem problem = op_case.build(inputs);
  Tape tape;
  const Tensor result = (problem.*which)();
  OpOutputs outputs{{"the result", result.shape(), result.to_vector<double>()}};
  if (!result.requires_grad()) return outputs;
  for (const char* kind : {"gradient", "accumulated gradient"}) {
    tape.backward(result, inputs.constant(result.shape(), -1, 1));
    for (size_t i = 0; i < inputs.parameters.size() && !op_case.nan_in; ++i) {
      const Tensor gradient = inputs.parameters[i].grad();
      outputs.push_back({fmt::format("{} {}", kind, i), gradient.shape(), gradient.to_vector<double>()});
    }
  }
  return outputs;
}

std::string first_difference(const OpCase& op_case, DType dtype, const OpOutputs& actual,
                             const OpOutputs& expected) {
  const std::string where = fmt::format("{} in {}", op_case.name, name(dtype));
  if (actual.size() != expected.size()) {
    return fmt::format("{}: {} outputs, not {}", where, actual.size(), expected.size());
  }
  const double tolerance = op_case.slack * (dtype == DType::float64 ? 1e-12 : 2e-5);
  for (size_t output = 0; output < expected.size(); ++output) {
    const NamedValues& got = actual[output];
    const NamedValues& wanted = expected[output];
    if (got.shape != wanted.shape) {
      return fmt::format("{}: {} has the shape {}, not {}", where, got.name, got.shape, wanted.shape);
    }
    const double typical = typical_size(wanted.values);
    for (size_t i = 0; i < wanted.values.size(); ++i) {
      const double a = got.values[i];
      const double b = wanted.values[i];
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      if (std::isfinite(b) && std::abs(a - b) <= tolerance * (std::abs(b) + typical)) continue;
      return fmt::format("{}: element {} of {} {} is {}, not {} (typical size {:.3g})", where, i, got.name,
                         got.shape, a, b, typical);
    }
  }
  return {};
}

std::string difference_from_cpu(const OpCase& op_case, TensorOptions options) {
  return first_difference(op_case, options.dtype, run_case(op_case, options),
                          run_case(op_case, {DType::float64, Device::cpu}));
}

}  // namespace tailgrad
