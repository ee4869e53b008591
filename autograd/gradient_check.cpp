#include "autograd/gradient_check.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "autograd/tape.h"

namespace tailgrad {

namespace {

using Values = std::vector<double>;

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// a + factor * b
Values moved(Values a, double factor, const Values& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

// One vector of unit length.
Values random_direction(int64_t size, Random& random) {
  Values direction(size);
  for (double& part : direction) part = (random.below(2) == 0 ? 1 : -1) / std::sqrt(size);
  return direction;
}

Values axis_direction(int64_t size, int64_t element) {
  Values direction(size);
  direction[element] = 1;
  return direction;
}

// The result while `parameter` holds `values`.
Values result_at(FunctionRef<Tensor()> function, const Tensor& parameter, const Values& values) {
  const Tensor original = parameter.copy();
  parameter.assign(Tensor::from(values, parameter.shape(), parameter.options()));
  const Tape memory;
  const NoGrad not_recording;
  try {
    Values result = function().to_vector<double>();
    parameter.assign(original);
    return result;
  } catch (...) {
    parameter.assign(original);
    throw;
  }
}

}  // namespace

void check_gradients(FunctionRef<Tensor()> function, std::span<const Tensor> parameters,
                     const GradientCheckSettings& settings) {
  require(!parameters.empty() && settings.probes > 0, "check_gradients: there is nothing to check");
  for (const Tensor& parameter : parameters) {
    require(parameter.dtype() == DType::float64, "check_gradients: finite differences need float64");
    parameter.zero_grad();
  }

  // Random weights make one number of the result, with no symmetry for an error to hide in.
  Random random(1);
  Tape tape;
  const Tensor result = function();
  const Tensor seed = Tensor::uniform(result.shape(), -1, 1, random, result.options());
  tape.backward(result, seed);
  const Values weights = seed.to_vector<double>();
  const Values unmoved = result.to_vector<double>();
  // What rounding alone can do to a difference of two results.
  const double noise = 16 * std::numeric_limits<double>::epsilon() *
                       std::sqrt(dot(unmoved, unmoved) + dot(weights, weights)) / settings.step;

  for (size_t number = 0; number < parameters.size(); ++number) {
    const Tensor& parameter = parameters[number];
    const int64_t size = parameter.size();
    const Values values = parameter.to_vector<double>();
    const Values gradient = parameter.grad().to_vector<double>();
    const bool each_element = size <= settings.probes;
    for (int probe = 0; probe < (each_element ? size : settings.probes); ++probe) {
      const Values direction = each_element ? axis_direction(size, probe) : random_direction(size, random);
      const Values ahead = moved(values, settings.step, direction);
      const Values behind = moved(values, -settings.step, direction);
      const Values change =
          moved(result_at(function, parameter, ahead), -1, result_at(function, parameter, behind));
      const double measured = dot(weights, change) / (2 * settings.step);
      const double recorded = dot(gradient, moved(ahead, -1, behind)) / (2 * settings.step);
      const double typical = std::sqrt(dot(gradient, gradient) / static_cast<double>(size));
      require(std::abs(recorded - measured) <= settings.tolerance * (std::abs(measured) + typical) + noise,
              "check_gradients: parameter {} of shape {}, {} {}: the tape gives {}, and differences give {}",
              number, parameter.shape(), each_element ? "element" : "random direction", probe, recorded,
              measured);
    }
  }
  for (const Tensor& parameter : parameters) parameter.zero_grad();
}

}  // namespace tailgrad
