#include "tests/cuda/agreement.h"

#include <gtest/gtest.h>

#include "graph/simulator/in_memory.h"

namespace tailgrad {
namespace {

double length_of(const Tensor& values) { return std::sqrt(sum(values * values).item()); }

void expect_gradients_agree(const NamedTensors& on_cpu, const NamedTensors& on_cuda) {
  double longest = 0;
  for (const auto& [name, parameter] : on_cpu) longest = std::max(longest, length_of(parameter.grad()));
  ASSERT_GT(longest, 0);
  for (const auto& [name, parameter] : on_cpu) {
    const Tensor expected = parameter.grad();
    // The gradient of a key's bias is zero on paper and all rounding, so it is measured against the others.
    const double scale = std::max(length_of(expected), longest / 1000);
    EXPECT_LE(length_of(on_cuda.at(name).grad().to({}) - expected), 1e-4 * scale) << name;
  }
}

}  // namespace

void expect_op_table_agrees(const TableSizes& sizes, DType dtype) {
  set_checked_memory(true);
  for (const OpCase& op_case : op_table(sizes)) {
    EXPECT_EQ(difference_from_cpu(op_case, {dtype, Device::cuda}), "") << op_case.name;
  }
  set_checked_memory(false);
}

std::array<pert::Settings, 3> each_encoder(int batch_size) {
  std::array models{pert::Settings{}, pert::paper_settings(),
                    pert::Settings{.encoder = pert::Encoder::kEdge}};
  models[1].alpha = 0.5;
  models[1].dropout = 0.1;
  models[1].time_needs_days = 0;
  for (pert::Settings& settings : models) settings.batch_size = batch_size;
  return models;
}

void expect_training_steps_agree(int batch_size) {
  const auto [traces, metrics] = simulated_data(300, 60);
  set_checked_memory(true);
  for (const pert::Settings& settings : each_encoder(batch_size)) {
    pert::FixedStep cpu(traces, metrics, settings);
    pert::FixedStep cuda(traces, metrics, settings, {.device = Device::cuda});
    for (int step = 0; step < 2; ++step) {
      const double loss = cpu.backward().item();
      EXPECT_NEAR(cuda.backward().item(), loss, 1e-4 * loss) << "step " << step;
      expect_gradients_agree(cpu.parameters().named(), cuda.parameters().named());
      cpu.update();
      cuda.update();
    }
  }
  set_checked_memory(false);
}

}  // namespace tailgrad
