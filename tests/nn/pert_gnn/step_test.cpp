#include <gtest/gtest.h>

#include <cstdlib>

#include "base/threads.h"
#include "graph/simulator/in_memory.h"
#include "nn/pert_gnn/fixed_step.h"
#include "nn/safetensors.h"
#include "tests/scratch_folder.h"

namespace tailgrad::pert {
namespace {

const SimulatedData& minute_of_data() {
  static const SimulatedData data = simulated_data(300, 60);
  return data;
}

Settings with(Settings settings, Encoder encoder, double alpha) {
  settings.encoder = encoder;
  settings.alpha = alpha;
  settings.batch_size = 64;
  return settings;
}

// With the gradients, by name.
NamedTensors take_loss(FixedStep& step, const Tensor& loss) {
  NamedTensors results{{"loss", loss}};
  for (const auto& [name, parameter] : step.parameters().named()) {
    results[name] = parameter.grad();
    parameter.zero_grad();
  }
  return results;
}

void expect_close(const NamedTensors& found, const NamedTensors& expected) {
  for (const auto& [name, values] : expected) {
    EXPECT_LE(max(abs(found.at(name) - values)).item(), 1e-12) << name;
  }
}

// Dropout is on, so this also shows that no draw depends on the thread or the shard.
TEST(Step, GivesTheSameGradientsOnAnyNumberOfThreads) {
  for (const Encoder encoder : {Encoder::kEdge, Encoder::kSat}) {
    Settings settings = with({.width = 8, .layers = 1, .dropout = 0.3}, encoder, 0.5);
    const auto on_threads = [&](int threads) {
      set_thread_count(threads);
      FixedStep step(minute_of_data().traces, minute_of_data().metrics, settings, {DType::float64});
      NamedTensors results = take_loss(step, step.backward());
      expect_close(take_loss(step, step.backward_uploaded()), results);
      return results;
    };
    const NamedTensors alone = on_threads(1);
    EXPECT_GT(max(abs(alone.at("span.operation.weight"))).item(), 1e-6);
    expect_close(on_threads(3), alone);
  }
  set_thread_count(0);
}

// Any dropout makes the encoder work node by node, and this much drops nothing.
TEST(Step, GivesTheSameGradientsWhetherOrNotLookalikesAreMerged) {
  for (const int layers : {0, 1, 3}) {
    const auto with_dropout = [&](double rate) {
      const Settings settings = with({.width = 8, .layers = layers, .dropout = rate}, Encoder::kEdge, 0.5);
      FixedStep step(minute_of_data().traces, minute_of_data().metrics, settings, {DType::float64});
      return take_loss(step, step.backward());
    };
    expect_close(with_dropout(0), with_dropout(1e-30));
  }
}

TEST(Lookalikes, ShareARowUntilALayerReachesWhatTellsThemApart) {
  // Two chains of four nodes, whose first nodes differ.
  const EdgeList chain{{0, 1, 2}, {1, 2, 3}};
  const GraphSet graphs(std::array{4, 4}, std::array{chain, chain});
  const Mixture both{{0, 1}, {0.75, 0.25}};
  for (int layers = 0; layers < 4; ++layers) {
    const Lookalikes lookalikes(graphs, Index(std::vector<int32_t>(6), 1), {1, 2, 3, 4, 9, 2, 3, 4}, layers);
    const Lookalikes::Merged merged = lookalikes.merge(std::array{&both, &both});
    EXPECT_EQ(merged.inputs.sizes, std::vector({5, 5}));
    EXPECT_EQ(merged.outputs.sizes, std::vector({5 + layers, 5 + layers}));
    EXPECT_EQ(merged.weights[3], layers < 3 ? 0.25 : 0.75 / 4);
  }
}

TEST(Step, AllocatesNothingOnceWarmAndLowersItsLoss) {
  set_thread_count(1);
  FixedStep step(minute_of_data().traces, minute_of_data().metrics, with({}, Encoder::kEdge, 0));
  const auto take = [&] {
    const double loss = step.backward().item();
    step.update();
    return loss;
  };
  const double first = take();
  take();
  const size_t allocations = memory_use(Device::cpu).allocations;
  for (int more = 0; more < 50; ++more) take();
  EXPECT_LT(take(), 0.8 * first);
  EXPECT_EQ(memory_use(Device::cpu).allocations, allocations);
  set_thread_count(0);
}

void write_case(const std::filesystem::path& folder, Settings settings, const Metrics& metrics, DType dtype) {
  // A few steps first, so that no weight is still 0 or 1. The model is then the last step's weights.
  settings.dropout = 0;
  settings.average_epochs = 0;
  FixedStep step(minute_of_data().traces, metrics, settings, {dtype});
  for (int taken = 0; taken < 3; ++taken) {
    step.backward();
    step.update();
  }
  const PlainBatch batch = step.plain_batch();
  TensorFile file{batch.values};
  for (const auto& [name, ids] : batch.ids) {
    file.tensors["ids/" + name] =
        Tensor::from(std::vector<double>(ids.begin(), ids.end()), {std::ssize(ids)}, {DType::float64});
  }
  file.tensors["result/predictions"] = step.predictions();
  for (const auto& [name, values] : take_loss(step, step.backward())) file.tensors["result/" + name] = values;
  std::filesystem::create_directory(folder);
  save(folder / "model", step.model());
  save_safetensors(folder / "step.safetensors", file);
}

TEST(SlowTwin, PyTorchLoadsTheModelAndAgreesOnOutputsAndGradients) {
  if (std::getenv("TAILGRAD_PYTHON") == nullptr) {
    GTEST_SKIP() << "TAILGRAD_PYTHON does not name a Python that has tests/twin/requirements.txt";
  }
  const ScratchFolder folder;
  for (const DType dtype : {DType::float32, DType::float64}) {
    const std::string prefix = folder / name(dtype);
    write_case(prefix + "-default", {}, minute_of_data().metrics, dtype);
    write_case(prefix + "-default-edge", with({}, Encoder::kEdge, 0), minute_of_data().metrics, dtype);
    write_case(prefix + "-default-sat", with({.layers = 2}, Encoder::kSat, 0.3), {}, dtype);
    write_case(prefix + "-paper", paper_settings(), minute_of_data().metrics, dtype);
    write_case(prefix + "-paper-edge", with(paper_settings(), Encoder::kEdge, 0.5), minute_of_data().metrics,
               dtype);
  }
  ::setenv("TWIN_SCRIPT", TAILGRAD_TWIN, 1);
  ::setenv("TWIN_CASES", folder.path().c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  EXPECT_EQ(std::system(R"("$TAILGRAD_PYTHON" -B "$TWIN_SCRIPT" "$TWIN_CASES")"), 0);
}

}  // namespace
}  // namespace tailgrad::pert
