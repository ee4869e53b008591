#include "ode/fluid/model.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "autograd/gradient_check.h"
#include "ode/fluid/balancer_config.h"
#include "ode/fluid/optimize.h"
#include "ode/fluid/paper_model.h"
#include "ode/fluid/shares.h"
#include "tests/scratch_folder.h"

namespace tailgrad::fluid {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

constexpr std::array kAllVariants{Variant::fluid,      Variant::nn,         Variant::fluid_nn,
                                  Variant::fluid_nnfc, Variant::fluid_nnmc, Variant::fluid_speed};

PhaseType exponential(double rate) { return {{1, 0, rate}}; }

Network one_queue() {
  return {{{"server", 1, 1}}, {{"job", 0, exponential(10)}}, {{kNone, 1, {{0}}}}, {}, {5}};
}

// Each replica is an M/M/1 queue with one of these service rates.
Network balanced(const std::vector<double>& rates, double arrivals) {
  Network network{
      .routes = {{}}, .groups = {{"pool", 0, static_cast<int32_t>(rates.size())}}, .base = {arrivals}};
  for (int32_t i = 0; i < std::ssize(rates); ++i) {
    network.queues.push_back({fmt::format("pool-v{}", i + 1), 1, 1, i, "pool", fmt::format("v{}", i + 1)});
    network.classes.push_back({"job", i, exponential(rates[i])});
    network.routes[0].branches.push_back({i, i});
    network.base.shares.push_back(1.0 / static_cast<double>(rates.size()));
  }
  return network;
}

std::vector<double> values_of(const Tensor& x) { return x.to_vector<double>(); }

Settings three_settings() {
  return Settings::of(std::vector<Setting>{{13, {0.1, 0.9}}, {9, {0.5, 0.5}}, {15, {0.8, 0.2}}}, Device::cpu);
}

TEST(FluidModel, OneQueueSettlesAsAnMM1Queue) {
  const Model model(one_queue(), Variant::fluid, 0, Device::cpu);
  for (const double rho : {0.05, 0.5, 0.9}) {
    const Prediction predicted = model.predict({10 * rho});
    EXPECT_NEAR(predicted.in_system / (rho / (1 - rho)), 1, 1e-6);
    EXPECT_NEAR(predicted.percentiles[kP95] * 10 * (1 - rho), std::log(20), 1e-4);
  }
}

TEST(FluidModel, ReportsOverloadAndNoNumber) {
  const Model model(one_queue(), Variant::fluid, 0, Device::cpu);
  for (const double rate : {10.0, 10.01, 1e9}) {
    EXPECT_THAT([&] { model.predict({rate}); }, ThrowsMessage<Overload>(HasSubstr("server gets more work")));
  }
}

TEST(FluidModel, AForkAddsLoadButNoLatency) {
  Network network = one_queue();
  network.queues.push_back({"helper", 1, 1});
  network.classes.push_back({"beside", 1, exponential(20), false});
  network.routes.push_back({0, 2, {{1}}, true});
  const Prediction predicted = Model(network, Variant::fluid, 0, Device::cpu).predict({5});
  EXPECT_THAT(predicted.queues, Pointwise(DoubleNear(1e-6), {1.0, 1.0}));
  EXPECT_NEAR(predicted.in_system, 1, 1e-6);
  EXPECT_NEAR(predicted.percentiles[kP95], std::log(20) / 5, 1e-5);
}

TEST(FluidModel, AVeryShortDelayAddsItsTimeWithoutItsStiffness) {
  Network network = one_queue();
  network.queues.push_back({"wire"});
  network.classes.push_back({"wire", 1, exponential(1e8)});
  network.routes.push_back({0, 1, {{1}}});
  EXPECT_NEAR(Model(network, Variant::fluid, 0, Device::cpu).predict({5}).percentiles[kP95], std::log(20) / 5,
              5e-6);
}

TEST(FluidModel, TheFusedFieldMatchesItsPlainComposition) {
  for (const Variant variant : kAllVariants) {
    for (const bool linear : {false, true}) {
      SCOPED_TRACE(name_of(variant));
      const Model model(paper_sized_network(), variant, 3, Device::cpu, 1);
      Random random(1);
      Settings settings = three_settings();
      settings = {settings.rate.as_parameter(), settings.shares.as_parameter()};
      // The last row's queues are below zero, where a network may take them.
      const Tensor x = (Tensor::uniform({3, 24}, 0, 2, random, {DType::float64}) *
                        Tensor::from({1, 1e-3, -1}, {3, 1}, {DType::float64}))
                           .as_parameter();
      const Tensor seed = Tensor::normal({3, 24}, 1, random, {DType::float64});
      std::vector<Tensor> variables = (model.parameters / "dynamics").list();
      variables.insert(variables.end(), {x, settings.rate, settings.shares});
      const auto results = [&](auto make_dynamics) {
        Tape tape;
        Field field = model.ude.field(settings);
        field.linear = linear;
        const Dynamics f = make_dynamics(model.ude.space(), field);
        const Tensor y = f(0, x) + f(0, x * 0.5);
        tape.backward(y, seed);
        std::vector<double> all = values_of(y);
        for (const Tensor& variable : variables) {
          all.append_range(values_of(variable.grad()));
          variable.zero_grad();
        }
        return all;
      };
      EXPECT_THAT(results(fused_dynamics), Pointwise(DoubleNear(1e-10), results(plain_dynamics)));
    }
  }
}

// 31 evaluations fill the backlog several times, and leave some rows in it.
TEST(FluidModel, TheFusedFieldsWeightsGetTheGradientOfAWholeSolve) {
  const Parameters parameters(1, {DType::float64});
  const Ude ude(paper_sized_network(), Variant::fluid_nnmc, parameters, 1);
  const auto gradients = [&](auto dynamics, int64_t checkpoint_every) {
    Tape tape;
    const Tensor x =
        solve(dynamics(ude.space(), ude.field(three_settings())), Tensor::full({3, 24}, 1, {DType::float64}),
              0, 0.005, {.fixed_step = 0.001, .checkpoint_every = checkpoint_every})
            .state;
    const Tensor loss = sum(x * x);
    for (int pass = 0; pass < 2; ++pass) tape.backward(loss);
    std::vector<double> all;
    for (const Tensor& parameter : parameters.list()) {
      all.append_range(parameter.grad().to_vector<double>());
      parameter.zero_grad();
    }
    return all;
  };
  const std::vector<double> expected = gradients(plain_dynamics, 0);
  ASSERT_GT(std::ranges::max(expected), 1e-4);
  EXPECT_THAT(gradients(fused_dynamics, 0), Pointwise(DoubleNear(1e-11), expected));
  EXPECT_THAT(gradients(fused_dynamics, 2), Pointwise(DoubleNear(1e-11), expected));
}

TEST(FluidModel, TheVariantsConstrainTheirFlows) {
  const auto total_correction = [](Variant variant) {
    const Model model(paper_sized_network(), variant, 3, Device::cpu, 1);
    Field field = model.ude.field(three_settings());
    field.rates = {field.rates.entries * 0.0, field.rates.inflow * 0.0};
    return abs(sum(fused_dynamics(model.ude.space(), field)(0, Tensor::full({3, 24}, 1, {DType::float64}))))
        .item();
  };
  EXPECT_LT(total_correction(Variant::fluid_nnfc), 1e-12);
  EXPECT_GT(total_correction(Variant::fluid_nn), 0.1);

  // 24 flows between phases, each of which conserves jobs, and the exit.
  const StateSpace space(paper_sized_network(), Device::cpu);
  ASSERT_EQ(space.flow_count(), 25);
  EXPECT_EQ(sum(space.apply_flows(Tensor::full({1, 25}, 1, {DType::float64}))).item(), -1);
}

TEST(FluidModel, PacingKeepsTheSteadyState) {
  for (const Variant variant : {Variant::fluid_speed, Variant::fluid_nnmc}) {
    const Model model(paper_sized_network(), variant, 1, Device::cpu, 0.3);
    const SteadyState paced = model.ude.steady_state(three_settings(), kForAnswers);
    ASSERT_TRUE(paced.settled);
    const Tensor slope = fused_dynamics(model.ude.space(), model.ude.field(three_settings()))(0, paced.x);
    EXPECT_LT(max(abs(slope)).item(), 1e-6);
  }
}

TEST(FluidModel, NoticesASolveThatHasNotSettled) {
  const Model model(one_queue(), Variant::fluid, 0, Device::cpu);
  const Dynamics f = fused_dynamics(model.ude.space(), model.ude.field(model.on_tape({9})));
  EXPECT_FALSE(state_after(f, {1, 1}, Device::cpu, 2).settled);
  EXPECT_TRUE(state_after(f, {1, 1}, Device::cpu, 200).settled);
}

TEST(FluidModel, ThePercentilesGradientMatchesDifferences) {
  const Model model(paper_sized_network(), Variant::fluid_speed, 1, Device::cpu, 0.3);
  Settings settings = model.on_tape({13, {0.3, 0.7}});
  settings = {settings.rate.as_parameter(), settings.shares.as_parameter()};
  check_gradients(
      [&] { return model.percentile(settings, model.ude.steady_state(settings, kForAnswers).x, 0.95); },
      std::array{settings.rate, settings.shares}, {.step = 1e-3, .tolerance = 2e-3});
}

TEST(FluidModel, MatchesTheAuthorsModel) {
  const char* data = std::getenv("TAILGRAD_DATA");
  if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of the public data sets";
  const std::string path = std::string(data) + "/face-detect/reference_model.json";
  const auto reference = nlohmann::json::parse(read_file(path));
  const Model model(read_paper_model(path), Variant::fluid, 0, Device::cpu);
  const StateSpace& space = model.ude.space();
  for (const auto& expected : reference["expected"]) {
    SCOPED_TRACE(expected["p"].dump());
    const Tensor p = row_of({expected["p"].get<double>()}, Device::cpu).as_parameter();
    Tape tape;
    const Settings settings{row_of({expected["rate"].get<double>()}, Device::cpu), concat({p, 1 - p}, 1)};
    const Tensor x =
        solve(fused_dynamics(space, model.ude.field(settings)), Tensor::zeros({1, 24}, p.options()), 0,
              reference["t_final_s"].get<double>(), {.rtol = 1e-8, .atol = 1e-10})
            .state;
    const auto check = [&](const Tensor& found, double value, double derivative) {
      EXPECT_NEAR(found.item(), value, 1e-4 * value);
      p.zero_grad();
      tape.backward(found);
      EXPECT_NEAR(p.grad().item(), derivative,
                  1e-4 * std::max(std::abs(derivative), 0.1));  // The file has 5 decimals.
    };
    check(model.percentile(settings, x, 0.95), expected["p95_s"], expected["d_p95_dp"]);
    for (int64_t i = 0; i < 8; ++i) {
      check(slice(space.class_populations(x), 1, i, i + 1), expected["class_population"][i],
            expected["d_class_population_dp"][i]);
    }
  }
}

TEST(FluidModel, AFileGivesTheSamePredictions) {
  const ScratchFolder folder;
  Model model(paper_sized_network(), Variant::fluid_nnmc, 5, Device::cpu, 0.3);
  model.seen = {model.network().base};
  save(model, folder / "model");
  const Setting setting{12, {0.2, 0.8}};
  EXPECT_EQ(load(folder / "model", Device::cpu)->predict(setting).percentiles,
            model.predict(setting).percentiles);
  EXPECT_THAT(model.extrapolations(setting),
              ElementsAre(HasSubstr("rate"), HasSubstr("backend-v1"), HasSubstr("backend-v2")));
  EXPECT_THAT(model.extrapolations(model.network().base), testing::IsEmpty());
}

// For M/M/1 queues at equal costs, each one's spare capacity is in proportion to the root of its rate.
TEST(Optimize, FindsTheSquareRootRule) {
  const Model model(balanced({36, 16, 9, 1}, 35), Variant::fluid, 0, Device::cpu);
  EXPECT_THAT(optimize(model, {35, {1, 1, 1, 1}}).outcome.shares,
              Pointwise(DoubleNear(0.011), {24.0 / 35, 8.0 / 35, 3.0 / 35, 0.0}));
}

TEST(Optimize, BeatsEveryPointOfAGridThatKeepsTheLimit) {
  const Model model(balanced({40, 25, 15}, 30), Variant::fluid, 0, Device::cpu);
  const Goal goal{30, {20, 3, 1}, 0.95, 0.2};
  const Optimum optimum = optimize(model, goal);
  EXPECT_TRUE(optimum.feasible);
  EXPECT_LE(optimum.outcome.percentile, 0.2);
  EXPECT_GT(optimum.outcome.percentile, 0.195);
  EXPECT_EQ(optimum.outcome.percentile, model.predict({30, optimum.outcome.shares}).percentiles[kP95]);
  double least = HUGE_VAL;
  for (int a = 30; a <= 70; a += 4) {
    for (int b = 24; b <= 100 - a; b += 4) {
      if (b > 50 || a + b < 70) continue;
      const Prediction there = model.predict({30, {a / 100.0, b / 100.0, (100 - a - b) / 100.0}});
      if (there.percentiles[kP95] <= 0.2)
        least = std::min(least, 20 * there.queues[0] + 3 * there.queues[1] + there.queues[2]);
    }
  }
  EXPECT_THAT(optimum.outcome.cost / least, testing::AllOf(testing::Gt(0.85), testing::Le(1.0 + 1e-9)));
}

TEST(Optimize, TellsAnInfeasibleLimitFromOverload) {
  const Model model(balanced({40, 10}, 30), Variant::fluid, 0, Device::cpu);  // Its base is overloaded.
  const Optimum closest = optimize(model, {30, {5, 1}, 0.95, 0.01});
  EXPECT_FALSE(closest.feasible);
  EXPECT_EQ(closest.weights, optimize(model, {30}).weights);
  EXPECT_THROW(optimize(model, {51}), Overload);
}

TEST(Optimize, WritesWholeWeightsForEachBalancer) {
  Network network = balanced({1, 1, 1}, 1);
  EXPECT_THAT(whole_weights(network.groups, std::array{0.333, 0.334, 0.333}), ElementsAre(33, 34, 33));
  const std::array weights{70, 30, 0};
  EXPECT_THAT(balancer_config(network, weights, "haproxy"),
              testing::StartsWith("set weight pool/pool-v1 70\n"));
  EXPECT_THAT(balancer_config(network, weights, "nginx"),
              HasSubstr("server pool-v2 weight=30;\n    server pool-v3 down;\n}"));
  EXPECT_THAT(balancer_config(network, weights, "istio"),
              HasSubstr("host: \"pool\"\n        subset: \"v2\"\n      weight: 30\n"));
  network.queues[0].name = "pool.v1";
  EXPECT_THAT(balancer_config(network, weights, "haproxy"), testing::StartsWith("set weight pool/v1 70\n"));
}

TEST(Optimize, KeepsAnyNameOneWordForEachBalancer) {
  Network network = balanced({1, 1}, 1);
  network.groups[0].name = network.queues[0].name = network.queues[0].host = "a;\n} \"b\"/\x1b\u2028\u00e9\\";
  const std::array weights{70, 30};
  const std::string word = "a%3B%0A%7D%20%22b%22%2F%1B%E2%80%A8%C3%A9%5C";
  EXPECT_THAT(balancer_config(network, weights, "haproxy"),
              testing::StartsWith(fmt::format("set weight {0}/{0} 70\n", word)));
  const std::string text = R"("a;\n} \"b\"/\x1b\u2028)" + std::string("\u00e9") + R"(\\")";
  EXPECT_THAT(
      balancer_config(network, weights, "nginx"),
      testing::StartsWith(fmt::format("upstream {0} {{\n    random;\n    server {0} weight=70;\n", text)));
  EXPECT_THAT(balancer_config(network, weights, "istio"),
              testing::AllOf(HasSubstr("  name: " + text + "\nspec:\n  hosts:\n  - " + text + '\n'),
                             HasSubstr("host: " + text + '\n')));
}

TEST(PhaseType, RecoversAnErlangAndAHeavyTail) {
  Random random(2);
  std::vector<double> erlang, mixed;
  for (int i = 0; i < 20'000; ++i) {
    erlang.push_back(random.exponential(0.01) + random.exponential(0.01) + random.exponential(0.01));
    mixed.push_back(random.uniform() < 0.9 ? random.exponential(1) + random.exponential(1)
                                           : random.exponential(30));
  }
  const PhaseType chain = fit_phase_type(erlang, 3);
  EXPECT_NEAR(chain[0].entry, 1, 1e-12);
  EXPECT_NEAR(chain[1].onward, 100, 2);
  const PhaseType tail = fit_phase_type(mixed, 3);
  EXPECT_NEAR(tail[2].entry, 0.1, 0.015);
  EXPECT_NEAR(1 / tail[2].exit, 30, 3);
  EXPECT_NEAR(mean_of(tail), std::ranges::fold_left(mixed, 0.0, std::plus()) / 20'000, 1e-9);
  EXPECT_NEAR(mean_of(fit_phase_type({0, 0, 0, 0.001}, 3)), 0.00025, 1e-12);
}

}  // namespace
}  // namespace tailgrad::fluid
