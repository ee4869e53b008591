#include <gmock/gmock.h>

#include <numeric>

#include "autograd/choose_device.h"
#include "graph/simulator/in_memory.h"
#include "kernels/cuda/runtime.h"
#include "tests/cuda/agreement.h"
#include "tests/ode/solver_cases.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr TensorOptions kOnCard{.device = Device::cuda};

TEST(WithoutACard, CudaIsAnErrorAndAutoIsTheCpu) {
  if (!cuda::unavailable_reason()) GTEST_SKIP() << "there is a GPU";
  const auto says_why = ThrowsMessage<Error>(HasSubstr("no usable GPU: " + *cuda::unavailable_reason()));
  EXPECT_THAT([] { choose_device("cuda"); }, says_why);
  EXPECT_THAT([] { Tensor::zeros({3}, kOnCard); }, says_why);
  EXPECT_EQ(choose_device("auto").device, Device::cpu);
}

class OnCard : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = cuda::unavailable_reason()) GTEST_SKIP() << "no usable GPU: " << *reason;
  }
};

TEST_F(OnCard, OpTableInFloat32) { expect_op_table_agrees({}, DType::float32); }
TEST_F(OnCard, OpTableInFloat64) { expect_op_table_agrees({}, DType::float64); }
TEST_F(OnCard, TrainingSteps) { expect_training_steps_agree(256); }

// The two that compute-sanitizer runs.
TEST_F(OnCard, SmallTrainingSteps) { expect_training_steps_agree(4); }
TEST_F(OnCard, SmallOpTable) { expect_op_table_agrees(kSmallTable, DType::float32); }

TEST_F(OnCard, TrainsByRowsAndPredictsSideBySide) {
  const auto [traces, metrics] = simulated_data(300, 60);
  const pert::Settings settings{.dense_rows = 0, .calibrates = false, .epochs = 1, .batch_size = 64};
  const std::vector<double> on_cpu = pert::train(traces, metrics, settings).test.predictions_ms;
  const std::vector<double> on_card =
      pert::train(traces, metrics, settings, {.device = Device::cuda}).test.predictions_ms;
  for (size_t at = 0; at < on_cpu.size(); ++at) EXPECT_NEAR(on_card.at(at) / on_cpu[at], 1, 0.01) << at;
}

TEST_F(OnCard, SolvesDifferentialEquations) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    check_decay({dtype, Device::cuda}, 2);
    check_bouncing_ball({dtype, Device::cuda}, 0);
  }
}

TEST_F(OnCard, AutoTakesItAndSaysWhich) {
  const auto [device, description] = choose_device("auto");
  EXPECT_EQ(device, Device::cuda);
  EXPECT_THAT(description, HasSubstr(cuda::device_name()));
}

TEST_F(OnCard, RunningOutOfMemoryIsAnErrorThatPasses) {
  EXPECT_THAT([] { allocate(Device::cuda, size_t{1} << 42); },
              ThrowsMessage<Error>(HasSubstr("out of GPU memory")));
  EXPECT_EQ(sum(Tensor::full({5}, 2, kOnCard)).item(), 10);
}

TEST_F(OnCard, UploadsOutliveTheirSource) {
  std::vector<int32_t> values(700'001);
  std::vector<Ids> uploaded;
  for (int32_t round = 0; round < 12; ++round) {
    std::iota(values.begin(), values.end(), round);
    uploaded.emplace_back(values, Device::cuda);
  }
  for (int32_t round = 0; round < 12; ++round) {
    std::iota(values.begin(), values.end(), round);
    EXPECT_TRUE(uploaded[round].to_vector() == values) << round;
  }
}

std::vector<float> weights_of(const Parameters& parameters) {
  std::vector<float> all;
  for (const Tensor& parameter : parameters.list()) all.append_range(parameter.to_vector());
  return all;
}

// Recording fails if the step waits for the card, so this shows that too.
TEST_F(OnCard, AWarmStepAllocatesNothingAndReplaysToTheSameBits) {
  const auto [traces, metrics] = simulated_data(300, 60);
  for (const pert::Settings& settings : each_encoder(256)) {
    pert::FixedStep launched(traces, metrics, settings, kOnCard);
    pert::FixedStep replayed(traces, metrics, settings, kOnCard);
    const auto take = [](pert::FixedStep& step) {
      step.backward();
      step.update();
    };
    for (int i = 0; i < 2; ++i) take(replayed);
    const cuda::Replay replay([&] { take(replayed); });
    for (int i = 0; i < 3; ++i) replay();

    for (int i = 0; i < 2; ++i) take(launched);
    const size_t allocations = memory_use(Device::cuda).allocations;
    for (int i = 0; i < 3; ++i) take(launched);
    EXPECT_EQ(memory_use(Device::cuda).allocations, allocations);
    EXPECT_TRUE(weights_of(launched.parameters()) == weights_of(replayed.parameters()));
  }
}

TEST_F(OnCard, ARecordedStepCannotReadBack) {
  const Tensor x = Tensor::full({1}, 3, kOnCard);
  EXPECT_THAT([&] { cuda::Replay([&] { x.item(); }); },
              ThrowsMessage<Error>(HasSubstr("cannot wait for the GPU")));
  EXPECT_EQ((x * x).item(), 9);
}

}  // namespace
}  // namespace tailgrad
