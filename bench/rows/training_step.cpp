// One step of `tailgrad train` with its default settings, on simulated traces: putting the batch together
// from its indices, the forward and backward pass, clipping, Adam and the running mean of the weights. The
// flags' shapes do not apply. Rows with `edge` have edge attention, as the paper's code does. Those
// `by_request` differ only in how the peers get the batch.

#include <memory>

#include "bench/work.h"
#include "graph/simulator/in_memory.h"
#include "nn/pert_gnn/fixed_step.h"

namespace tailgrad::bench {
namespace {

// With metrics every 15 s and three APIs, a group has 17 requests on average.
constexpr int64_t kTraces = 6000;
constexpr double kSeconds = 1800;

template <pert::Encoder kEncoder, bool kByRequest>
void prepare(Work& work) {
  const pert::Settings settings{.encoder = kEncoder, .seed = work.problem.flags.seed};
  const auto [traces, metrics] = simulated_data(kTraces, kSeconds, settings.seed);
  const auto step =
      std::make_shared<pert::FixedStep>(traces, metrics, settings, TensorOptions{.device = work.device});

  const pert::PlainBatch batch = step->plain_batch(kByRequest);
  for (const auto& [name, values] : batch.values) work.give(name, values);
  for (const auto& [name, ids] : batch.ids) work.give(name, ids);
  work.give("service_of_operation", pert::service_rows(step->model().schema.catalog));
  work.give("attention_heads", std::vector{settings.heads});
  work.give("quantiles", Tensor::from(settings.quantiles, {std::ssize(settings.quantiles)}));
  work.give("adam", Tensor::from({settings.learning_rate, settings.weight_decay}, {2}));
  work.variables(step->parameters());

  NamedTensors first{{"out", step->predictions()}};
  step->backward();
  for (const auto& [name, parameter] : step->parameters().named()) {
    first[name] = parameter.grad();
    parameter.zero_grad();
  }
  work.pass = [step] {
    step->backward();
    step->update();
  };
  // The gradients at the first weights, and the predictions before and after the update.
  work.results = [step, first] {
    NamedTensors results = first;
    results["updated"] = step->predictions();
    return results;
  };
}

const Row kDefault("training_step", prepare<pert::Encoder::kDag, false>);
const Row kEdge("training_step_edge", prepare<pert::Encoder::kEdge, false>);
const Row kByRequest("training_step_by_request", prepare<pert::Encoder::kDag, true>);
const Row kEdgeByRequest("training_step_edge_by_request", prepare<pert::Encoder::kEdge, true>);

}  // namespace
}  // namespace tailgrad::bench
