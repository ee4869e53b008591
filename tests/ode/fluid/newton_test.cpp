#include "ode/fluid/newton.h"

#include <gmock/gmock.h>

#include "ode/fluid/model.h"
#include "ode/fluid/paper_model.h"

namespace tailgrad::fluid {
namespace {

// The state, and a random sum's gradient for each parameter and setting.
std::vector<Tensor> state_and_gradients(const Model& model, const std::vector<Setting>& at,
                                        const std::function<Tensor(const Field&)>& find) {
  Settings settings = Settings::of(at, Device::cpu);
  settings = {settings.rate.as_parameter(), settings.shares.as_parameter()};
  std::vector<Tensor> variables = (model.parameters / "dynamics").list();
  variables.insert(variables.end(), {settings.rate, settings.shares});
  std::vector<double> state;
  {
    Tape tape;
    const Tensor x = find(model.ude.field(settings));
    Random random(1);
    tape.backward(x, Tensor::normal(x.shape(), 1, random, x.options()));
    state = x.to_vector<double>();
  }
  std::vector results{row_of(state, Device::cpu)};
  for (const Tensor& variable : variables) {
    results.push_back(variable.grad().copy());
    variable.zero_grad();
  }
  return results;
}

// RK45 runs in real time, without pacing. Errors are relative to each tensor's largest value.
void expect_newton_as_rk45(const Network& network, Variant variant, const std::vector<Setting>& at,
                           double seconds) {
  SCOPED_TRACE(name_of(variant));
  const Model model(network, variant, 1, Device::cpu, 0.3);
  const StateSpace& space = model.ude.space();
  const auto direct = state_and_gradients(
      model, at, [&](const Field& field) { return newton_steady_state(space, field).value(); });
  const auto waited = state_and_gradients(model, at, [&](const Field& field) {
    return solve(fused_dynamics(space, field), Tensor::zeros(field.rates.inflow.shape(), {DType::float64}), 0,
                 seconds,
                 {.rtol = 1e-9,
                  .atol = 1e-12,
                  .max_step = 1.5 / max(space.leave_rates).item(),
                  .checkpoint_every = 100})
        .state;
  });
  double worst = 0;
  for (size_t i = 0; i < direct.size(); ++i) {
    const double error = (max(abs(direct[i] - waited[i])) / max(abs(waited[i]))).item();
    EXPECT_LT(error, 1e-5) << "result " << i;
    worst = std::max(worst, error);
  }
  testing::Test::RecordProperty(std::string(name_of(variant)), fmt::format("{:.1e}", worst));
}

TEST(Newton, SlowRk45AgreesOnTheAuthorsModel) {
  const char* data = std::getenv("TAILGRAD_DATA");
  if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of the public data sets";
  const Network network = read_paper_model(std::string(data) + "/face-detect/reference_model.json");
  for (const Variant variant :
       {Variant::fluid, Variant::fluid_nn, Variant::fluid_nnfc, Variant::fluid_nnmc, Variant::fluid_speed})
    expect_newton_as_rk45(network, variant, {{14, {0.2, 0.8}}, {14, {0.6, 0.4}}}, 20);
}

// Jobs go round two replicas, and each round forks a job to a third queue.
Network looping_network() {
  const PhaseType two_phases{{0.7, 30, 10}, {0.3, 0, 20}};
  const std::vector<Branch> either{{0, 0}, {1, 1}};
  return {{{"a", 1, 1.5, 0}, {"b", 2, 2, 1}, {"beside", 1, 1}},
          {{"a", 0, two_phases}, {"b", 1, {{1, 0, 15}}}, {"beside", 2, {{1, 0, 40}}, false}},
          {{kNone, 1, either}, {0, 0.3, either}, {1, 0.4, either}, {1, 1, {{2}}, true}},
          {{"pool", 0, 2}},
          {6, {0.5, 0.5}}};
}

TEST(Newton, AgreesWithRk45ThroughLoopsAndForks) {
  for (const Variant variant : {Variant::fluid_speed, Variant::fluid_nnmc})
    expect_newton_as_rk45(looping_network(), variant, {{6, {0.3, 0.7}}, {4, {0.6, 0.4}}}, 15);
}

TEST(Newton, FindsAStateTooNearCapacityToWaitForAndNoneBeyond) {
  const Network queue{{{"server", 1, 1}}, {{"job", 0, {{1, 0, 10}}}}, {{kNone, 1, {{0}}}}, {}, {5}};
  Model model(queue, Variant::fluid, 0, Device::cpu);
  model.solver = Solver::newton;
  EXPECT_NEAR(model.steady_state({9.9999}, model.on_tape({9.9999})).x.item(), 99'999, 1e-3);
  EXPECT_FALSE(newton_steady_state(model.ude.space(), model.ude.field(model.on_tape({10.1}))));
}

// Balanced pairs in a row, each replica with three phases.
Network chain_of_pairs(int32_t pairs) {
  Network network{.base = {5, std::vector(2 * static_cast<size_t>(pairs), 0.5)}};
  for (int32_t first = 0; first < 2 * pairs; first += 2) {
    network.groups.push_back({"pair", first, 2});
    for (const int32_t replica : {first, first + 1}) {
      network.queues.push_back({"replica", 1, 1, replica});
      network.classes.push_back({"job", replica, {{1, 30, 0}, {0, 30, 0}, {0, 0, 30}}});
    }
    for (const int32_t from : first == 0 ? std::vector{kNone} : std::vector{first - 2, first - 1})
      network.routes.push_back({from, 1, {{first, first}, {first + 1, first + 1}}});
  }
  return network;
}

TEST(LargeModels, GrowWithTheirFlows) {
  for (const Variant variant : {Variant::fluid_speed, Variant::fluid_nnmc}) {
    const auto size_for = [&](int32_t pairs) {
      const Model model(chain_of_pairs(pairs), variant, 0, Device::cpu);
      const Setting& base = model.network().base;
      // Each replica is a quarter busy, and so holds a third of a job.
      EXPECT_NEAR(sum(model.steady_state(base, model.on_tape(base)).x).item(), pairs * 2.0 / 3, 1e-8);
      int64_t size = model.ude.space().pattern.entries();
      for (const Tensor& parameter : model.parameters.list()) size += parameter.size();
      return size;
    };
    EXPECT_LT(size_for(500), 10.2 * size_for(50));
  }
}

}  // namespace
}  // namespace tailgrad::fluid
