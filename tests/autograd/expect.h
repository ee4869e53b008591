#pragma once

#include <gmock/gmock.h>

#include "autograd/tensor.h"
#include "base/function_ref.h"

namespace tailgrad {

inline constexpr TensorOptions kDouble{DType::float64};

// The message of the Error that `action` throws.
inline std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline testing::AssertionResult holds(const Tensor& tensor, const std::vector<double>& expected,
                                      double tolerance = 1e-6) {
  const std::vector<double> values = tensor.to_vector<double>();
  const auto close = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
  if (std::ranges::equal(values, expected, close)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it holds " << testing::PrintToString(values);
}

}  // namespace tailgrad
