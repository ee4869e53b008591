#include "tests/cuda/agreement.h"

#include <gtest/gtest.h>

namespace tailgrad {

void expect_op_table_agrees(const TableSizes& sizes, DType dtype) {
  set_checked_memory(true);
  for (const OpCase& op_case : op_table(sizes)) {
    EXPECT_EQ(difference_from_cpu(op_case, {dtype, Device::cuda}), "") << op_case.name;
  }
  set_checked_memory(false);
}

}  // namespace tailgrad
