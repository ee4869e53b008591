#pragma once

#include <vector>

#include "autograd/ops.h"

// The fluid model's tensors are float64, with a row for each setting.
namespace tailgrad::fluid {

inline Tensor row_of(const std::vector<double>& values, Device device) {
  return Tensor::from(values, {1, std::ssize(values)}, {DType::float64, device});
}

inline Tensor pick_columns(const Tensor& x, const Index& columns) {
  return transpose(gather(transpose(x), columns));
}

inline Tensor sum_columns(const Tensor& x, const Index& group_of_column) {
  return transpose(pool(transpose(x), group_of_column, Reduction::sum));
}

inline Tensor sum_rows(const Tensor& x) { return reshape(sum(x, 1), {x.shape()[0], 1}); }

}  // namespace tailgrad::fluid
