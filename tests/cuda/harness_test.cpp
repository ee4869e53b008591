#include <gtest/gtest.h>

#include "autograd/choose_device.h"
#include "tests/cuda/agreement.h"
#include "tests/cuda/harness/fibers.h"

namespace tailgrad {
namespace {

class OnFibers : public testing::TestWithParam<fibers::Order> {
 protected:
  OnFibers() { fibers::set_order(GetParam()); }
};

TEST_P(OnFibers, OpTableInFloat32) { expect_op_table_agrees(kSmallTable, DType::float32); }
TEST_P(OnFibers, OpTableInFloat64) { expect_op_table_agrees(kSmallTable, DType::float64); }
TEST_P(OnFibers, TrainingSteps) { expect_training_steps_agree(4); }

TEST_P(OnFibers, AutoTakesAWorkingGpu) {
  EXPECT_EQ(choose_device("auto").description, "cuda (fiber harness)");
}

INSTANTIATE_TEST_SUITE_P(BothOrders, OnFibers,
                         testing::Values(fibers::Order::rising, fibers::Order::falling));

}  // namespace
}  // namespace tailgrad
