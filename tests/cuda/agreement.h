#pragma once

#include "tests/autograd/op_table.h"

// Comparisons of Device::cuda with the CPU, which run both on a card and on the harness.
namespace tailgrad {

void expect_op_table_agrees(const TableSizes& sizes, DType dtype);

}  // namespace tailgrad
