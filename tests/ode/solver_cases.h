#pragma once

#include <gtest/gtest.h>

#include "autograd/ops.h"
#include "ode/solve.h"

// Solver cases that hold on any device and in either precision.
namespace tailgrad {

// Drops a ball [height, speed] and returns the time of each bounce, at which it keeps a share of its speed.
inline std::vector<Time> bounce_times(const Tensor& height, const Tensor& gravity, const Tensor& keeps,
                                      int bounces, int64_t checkpoint_every = 0) {
  const Dynamics fall = [gravity](double, const Tensor& y) {
    return concat({slice(y, 0, 1, 2), -gravity}, 0);
  };
  const SolveOptions options{.event = [](double, const Tensor& y) { return slice(y, 0, 0, 1); },
                             .checkpoint_every = checkpoint_every};
  std::vector<Time> times;
  Tensor state = concat({height, Tensor::zeros({1}, height.options())}, 0);
  for (Time now = 0; std::ssize(times) < bounces; times.push_back(now)) {
    const Solution flight = solve(fall, state, now, HUGE_VAL, options);
    EXPECT_TRUE(flight.stopped_by_event);
    now = flight.time;
    state = concat({slice(flight.state, 0, 0, 1), -keeps * slice(flight.state, 0, 1, 2)}, 0);
  }
  return times;
}

// Bounce n is at sqrt(2h / g) * (1 + 2e + ... + 2e^(n-1)).
inline void check_bouncing_ball(TensorOptions options, int64_t checkpoint_every = 0) {
  const double tolerance = options.dtype == DType::float64 ? 1e-9 : 2e-3;
  const double h = 10, g = 9.81, e = 0.8;
  const auto parameter = [&](double value) { return Tensor::full({1}, value, options).as_parameter(); };
  const Tensor height = parameter(h), gravity = parameter(g), keeps = parameter(e);
  Tape tape;
  const std::vector<Time> times = bounce_times(height, gravity, keeps, 5, checkpoint_every);
  const double drop = std::sqrt(2 * h / g);
  double expected = drop;
  double by_keeps = 0;
  for (int n = 0; n < 5; ++n) {
    if (n > 0) expected += 2 * drop * std::pow(e, n);
    by_keeps += 2 * drop * n * std::pow(e, n - 1);
    EXPECT_NEAR(times[n].value, expected, tolerance * expected) << "bounce " << n;
  }
  tape.backward(times.back().tensor);
  EXPECT_NEAR(height.grad().item(), expected / (2 * h), tolerance);
  EXPECT_NEAR(gravity.grad().item(), -expected / (2 * g), tolerance);
  EXPECT_NEAR(keeps.grad().item(), by_keeps, tolerance * by_keeps);
}

// A batch of y' = -ky, read at t = 0.7 by dense output and at the end, t = 2.
inline void check_decay(TensorOptions options, int64_t checkpoint_every = 0) {
  const bool precise = options.dtype == DType::float64;
  const double tolerance = precise ? 1e-8 : 1e-4;
  const std::vector<double> rates{0.3, 1, 4}, starts{2, -1, 0.5};
  const Tensor k = Tensor::from(rates, {3, 1}, options).as_parameter();
  const Tensor y0 = Tensor::from(starts, {3, 1}, options).as_parameter();
  Tape tape;
  const Dynamics decay([](double, const Tensor& y, Dynamics::Inputs in) { return in[0] * y; }, {-k});
  const Solution solution = solve(decay, y0, 0, 2,
                                  {.rtol = precise ? 1e-10 : 1e-6,
                                   .atol = precise ? 1e-12 : 1e-8,
                                   .batched = true,
                                   .times = {0.7},
                                   .checkpoint_every = checkpoint_every});
  const Tensor both = solution.states.at(0) + solution.state;
  tape.backward(sum(both));
  for (size_t i = 0; i < 3; ++i) {
    const double early = std::exp(-0.7 * rates[i]), late = std::exp(-2 * rates[i]);
    EXPECT_NEAR(both.to_vector<double>()[i], starts[i] * (early + late), tolerance);
    EXPECT_NEAR(y0.grad().to_vector<double>()[i], early + late, tolerance);
    EXPECT_NEAR(k.grad().to_vector<double>()[i], -starts[i] * (0.7 * early + 2 * late), tolerance);
  }
}

}  // namespace tailgrad
