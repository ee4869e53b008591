// The gradient of Eq. 7 of the UDE paper for fluid-nnmc, through every step of six solves of 2 s.

#include <cstdlib>

#include "bench/work.h"
#include "ode/fluid/paper_model.h"
#include "ode/fluid/ude.h"

namespace tailgrad::bench {
namespace {

using namespace fluid;

// The authors' model, if TAILGRAD_DATA has it.
Network network_to_solve() {
  const char* data = std::getenv("TAILGRAD_DATA");
  const auto path = std::filesystem::path(data != nullptr ? data : "") / "face-detect/reference_model.json";
  return data != nullptr && std::filesystem::exists(path) ? read_paper_model(path) : paper_sized_network();
}

struct Task {
  Parameters parameters{0, {DType::float64}};
  Ude ude{network_to_solve(), Variant::fluid_nnmc, parameters, 1};
  Settings settings;
  Tensor measured;
  Tensor loss;
  Tape tape;
};

void give_model(const Task& task, Work& work) {
  const StateSpace& space = task.ude.space();
  const Rates rates = space.rates_at(task.settings);
  work.give("entries", rates.entries);
  work.give("inflow", rates.inflow);
  work.give("sources", space.sources.ids().to_vector());
  work.give("targets", space.targets.ids().to_vector());
  work.give("class_of_phase", space.class_of.ids().to_vector());
  work.give("measured", task.measured);
  work.give("settings", task.ude.inputs_of(task.settings));
  work.give("state_unit", row_of({task.ude.state_unit()}, Device::cpu));
  std::vector<double> queues;
  for (const auto& [begin, end, inverse_processors, smoothing] : space.pattern.queues) {
    queues.insert(queues.end(),
                  {static_cast<double>(begin), static_cast<double>(end), inverse_processors, smoothing});
  }
  work.give("queues", reshape(row_of(queues, Device::cpu), {std::ssize(queues) / 4, 4}));
  const int64_t flows = space.flow_count();
  std::vector<double> identity(flows * flows);
  for (int64_t i = 0; i < flows; ++i) identity[i * flows + i] = 1;
  work.give("flows", task.ude.in_phases(reshape(row_of(identity, Device::cpu), {flows, flows})));
  for (const auto& [name, parameter] : task.parameters.named()) work.give(name, parameter);
}

void prepare(Work& work) {
  const auto task = std::make_shared<Task>();
  std::vector<Setting> settings;
  std::vector<double> measured;
  for (const double p : {0.1, 0.3, 0.5, 0.6, 0.7, 0.9}) {
    settings.push_back({13.7, {p, 1 - p}});
    for (const double demand : class_demand(task->ude.network(), settings.back()))
      measured.push_back(1.2 * demand);
  }
  task->settings = Settings::of(settings, Device::cpu);
  task->measured = Tensor::from(measured, {6, std::ssize(measured) / 6}, {DType::float64});
  give_model(*task, work);

  work.pass = [task] {
    auto& [parameters, ude, settings, measured, loss, tape] = *task;
    tape.clear();
    for (const Tensor& parameter : parameters.list()) parameter.zero_grad();
    const Tensor x = state_after(fused_dynamics(ude.space(), ude.field(settings)), {6, ude.space().phases()},
                                 Device::cpu, 2)
                         .x;
    const Tensor errors = ude.space().class_populations(x) - measured;
    loss = sum(errors * errors);
    tape.backward(loss);
  };
  work.results = [task] {
    NamedTensors results{{"out", task->loss.copy()}};
    for (const auto& [name, parameter] : task->parameters.named()) results[name] = parameter.grad();
    return results;
  };
}

const Row kRow("ude_gradient", prepare, {.only_on = Device::cpu});

}  // namespace
}  // namespace tailgrad::bench
