#include <gmock/gmock.h>

#include "tests/ode/solver_cases.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr TensorOptions kDouble{DType::float64};

Tensor vector_of(std::initializer_list<double> values) {
  return Tensor::from(values, {std::ssize(values)}, kDouble);
}
Tensor part(const Tensor& y, int64_t at) { return slice(y, 0, at, at + 1); }

// Its solution from y(0) = 1 is 1 / (1 + t^2).
Tensor witch(double t, const Tensor& y) { return y * y * (-2 * t); }

TEST(Solve, ConvergesAtFifthOrder) {
  const auto error = [](double step) {
    const Solution solution = solve([](double t, const Tensor& y) { return y * std::cos(t); }, vector_of({1}),
                                    0, 4, {.fixed_step = step});
    return std::abs(solution.state.item() - std::exp(std::sin(4)));
  };
  EXPECT_NEAR(std::log2(error(1.0 / 8) / error(1.0 / 16)), 5, 0.25);
  EXPECT_NEAR(std::log2(error(1.0 / 16) / error(1.0 / 32)), 5, 0.15);
}

TEST(Solve, DenseOutputHasALocalErrorOfFifthOrder) {
  const auto error = [](double step) {
    const double inside = 1 + 0.3 * step;
    const Solution solution =
        solve(witch, vector_of({0.5}), 1, 1 + step, {.fixed_step = step, .times = {inside}});
    return std::abs(solution.states.at(0).item() - 1 / (1 + inside * inside));
  };
  EXPECT_NEAR(std::log2(error(0.02) / error(0.01)), 5, 0.3);
}

TEST(Solve, ClosesTheArenstorfOrbit) {
  const auto orbit = [](double, const Tensor& y) {
    constexpr double kMoon = 0.012277471, kEarth = 1 - kMoon;
    const Tensor place = slice(y, 0, 0, 2);
    const auto pull = [&](double mass, double x) {
      const Tensor away = place - vector_of({x, 0});
      const Tensor square = sum(away * away);
      return away * mass / (square * sqrt(square));
    };
    const Tensor coriolis = concat({2 * part(y, 3), -2 * part(y, 2)}, 0);
    return concat({slice(y, 0, 2, 4), place + coriolis - pull(kEarth, -kMoon) - pull(kMoon, kEarth)}, 0);
  };
  const Tensor start = vector_of({0.994, 0, 0, -2.00158510637908252240537862224});
  const Solution solution =
      solve(orbit, start, 0, 17.0652165601579625588917206249, {.rtol = 1e-11, .atol = 1e-11});
  EXPECT_LT(max(abs(solution.state - start)).item(), 1e-6);
  EXPECT_LT(solution.accepted_steps, 2000);
}

TEST(Solve, MatchesClosedFormsInBothPrecisionsWithAndWithoutCheckpoints) {
  for (const DType dtype : {DType::float64, DType::float32}) {
    for (const int64_t every : {0, 1, 3}) {
      SCOPED_TRACE(fmt::format("{}, checkpoints every {}", name(dtype), every));
      check_decay({dtype}, every);
      check_bouncing_ball({dtype}, every);
    }
  }
}

TEST(Solve, RunsBackwardsAndOverNoTime) {
  const Solution back =
      solve(witch, vector_of({0.2}), 2, 0, {.rtol = 1e-10, .atol = 1e-12, .times = {2, 1, 0}});
  ASSERT_EQ(back.states.size(), 3);
  EXPECT_EQ(back.states[0].item(), 0.2);
  EXPECT_NEAR(back.states[1].item(), 0.5, 1e-8);
  EXPECT_NEAR(back.state.item(), 1, 1e-8);
  EXPECT_EQ(solve(witch, vector_of({0.2}), 2, 2, {.times = {2}}).states.at(0).item(), 0.2);
}

TEST(Solve, GivesTheGradientsOfItsStartAndEndTimes) {
  const Tensor start = vector_of({0.5}).as_parameter(), end = vector_of({2}).as_parameter();
  Tape tape;
  // y = 1 / (1 + end^2 - start^2)
  tape.backward(solve(witch, vector_of({1}), start, end, {.rtol = 1e-10, .atol = 1e-12}).state);
  EXPECT_NEAR(start.grad().item(), 1 / (4.75 * 4.75), 1e-8);
  EXPECT_NEAR(end.grad().item(), -4 / (4.75 * 4.75), 1e-8);
}

TEST(Solve, HoldsEachRowOfABatchToTheTolerance) {
  std::vector<double> starts(400, 0);
  starts[7] = 1;
  const Solution alone = solve(witch, vector_of({1}), 0, 3);
  const Solution batch = solve(witch, Tensor::from(starts, {400, 1}, kDouble), 0, 3, {.batched = true});
  EXPECT_EQ(batch.accepted_steps, alone.accepted_steps);
  EXPECT_NEAR(batch.state.to_vector<double>()[7], alone.state.item(), 1e-14);
}

// A forced Van der Pol oscillator, stopped by a moving threshold. The first step is far too long.
struct Oscillator {
  Tensor loss(const Tensor& p, int64_t checkpoint_every) {
    const Dynamics f(
        [](double t, const Tensor& y, Dynamics::Inputs in) {
          const Tensor x = part(y, 0), v = part(y, 1);
          return concat({v, in[0] * (1 - x * x) * v - x + 0.3 * std::sin(t)}, 0);
        },
        {part(p, 0)});
    const Tensor threshold = part(p, 3);
    solution =
        solve(f, slice(p, 0, 1, 3), 0, 30,
              {.rtol = 1e-10,
               .atol = 1e-10,
               .first_step = 5,
               .times = {0.4, 1.3, 29},
               .event = [&](double t, const Tensor& y) { return tanh(part(y, 0)) + threshold - 0.01 * t; },
               .checkpoint_every = checkpoint_every});
    return sum(solution.states.at(0) * solution.states.at(1) + sin(solution.state)) + solution.time.tensor;
  }

  std::vector<double> gradient(int64_t checkpoint_every) {
    const Tensor p = Tensor::from(values, {4}, kDouble).as_parameter();
    Tape tape;
    tape.backward(loss(p, checkpoint_every));
    recorded_ops = tape.size();
    return p.grad().to_vector<double>();
  }

  std::vector<double> values{3, 2, 0.1, 0.6};
  Solution solution;
  size_t recorded_ops = 0;
};

TEST(Solve, GradientsMatchDifferencesThroughRejectionsDenseOutputAndAnEvent) {
  Oscillator oscillator;
  const std::vector<double> gradient = oscillator.gradient(0);
  EXPECT_GT(oscillator.solution.rejected_steps, 2);
  EXPECT_TRUE(oscillator.solution.stopped_by_event);
  EXPECT_EQ(oscillator.solution.states.size(), 2);
  for (size_t i = 0; i < 4; ++i) {
    const auto moved = [&](double by) {
      std::vector<double> values = oscillator.values;
      values[i] += by;
      return oscillator.loss(Tensor::from(values, {4}, kDouble), 0).item();
    };
    EXPECT_NEAR(gradient[i], (moved(1e-4) - moved(-1e-4)) / 2e-4, 1e-5) << "parameter " << i;
  }
}

TEST(Solve, CheckpointsShortenTheTapeAndChangeNoGradient) {
  Oscillator plain, lean;
  const std::vector<double> expected = plain.gradient(0);
  EXPECT_THAT(lean.gradient(16), testing::Pointwise(testing::DoubleNear(1e-12), expected));
  EXPECT_EQ(lean.solution.time.value, plain.solution.time.value);
  EXPECT_EQ(lean.solution.accepted_steps, plain.solution.accepted_steps);
  EXPECT_EQ(lean.solution.rejected_steps, plain.solution.rejected_steps);
  EXPECT_LT(lean.recorded_ops * 10, plain.recorded_ops);
}

TEST(Solve, CheckpointsBoundTheMemoryOfALongSolve) {
  const Tensor k = Tensor::full({1000}, -0.1, kDouble).as_parameter();
  const size_t before = memory_use(Device::cpu).bytes;
  Tape tape;
  // Without checkpoints, 2,000 steps of 12 states of 8 kB each would be kept: 192 MB.
  tape.backward(sum(solve([&](double, const Tensor& y) { return k * y; }, Tensor::full({1000}, 1, kDouble), 0,
                          10, {.fixed_step = 0.005, .checkpoint_every = 40})
                        .state));
  EXPECT_NEAR(k.grad().to_vector<double>()[0], 10 * std::exp(-1), 1e-9);
  EXPECT_LT(memory_use(Device::cpu).bytes, before + (20 << 20));
}

TEST(Solve, CheckpointsRefuseAResultThatWasCapturedInsteadOfHandedOver) {
  const Tensor k = vector_of({1}).as_parameter();
  const Tape tape;
  const Tensor negative = -k;
  const auto decay = [&](double, const Tensor& y) { return negative * y; };
  EXPECT_THAT([&] { solve(decay, vector_of({1}), 0, 1, {.checkpoint_every = 4}); },
              ThrowsMessage<Error>(HasSubstr("another tape")));
}

void expect_failure(const Dynamics& f, const SolveOptions& options, SolveError::Kind kind, double time,
                    const char* advice) {
  try {
    solve(f, vector_of({1}), 0, 1000, options);
    ADD_FAILURE() << "the solve went through";
  } catch (const SolveError& error) {
    EXPECT_EQ(error.kind, kind) << error.what();
    EXPECT_NEAR(error.time, time, 1e-3);
    EXPECT_THAT(error.what(), HasSubstr(fmt::format("t = {:.9g}", error.time)));
    EXPECT_THAT(error.what(), HasSubstr(advice));
  }
}

TEST(Solve, TellsItsThreeFailuresApart) {
  using Kind = SolveError::Kind;
  const auto stiff = [](double, const Tensor& y) { return y * -1e9; };
  expect_failure(stiff, {.max_steps = 200}, Kind::too_many_steps, 0, "max_steps");
  expect_failure([](double, const Tensor& y) { return y * y; }, {}, Kind::vanishing_step, 1, "blow up");
  const auto root = [](double t, const Tensor& y) { return y * std::sqrt(2 - t); };
  expect_failure(root, {}, Kind::non_finite_state, 2, "overflow");
  expect_failure(root, {.fixed_step = 0.5}, Kind::non_finite_state, 2, "overflow");
  expect_failure([](double, const Tensor& y) { return log(-y); }, {}, Kind::non_finite_state, 0, "logarithm");
}

TEST(Solve, NamesBadArguments) {
  const Tensor one = vector_of({1});
  const auto says = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { solve(witch, one, 0, 1, {.times = {0.5, 0.2}}); }, says("out of order"));
  EXPECT_THAT([&] { solve(witch, one, 0, HUGE_VAL); }, says("must be finite"));
  EXPECT_THAT([&] { solve(witch, one, 0, 1, {.rtol = 0}); }, says("must be positive"));
  EXPECT_THAT([&] { solve([](double, const Tensor& y) { return sum(y); }, one, 0, 1); },
              says("f gave the shape"));
}

}  // namespace
}  // namespace tailgrad
