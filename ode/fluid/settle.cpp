#include "ode/fluid/settle.h"

#include <algorithm>
#include <utility>

namespace tailgrad::fluid {
namespace {

constexpr double kFirstStretch = 32;
// The eigenvalues would allow twice this. But a long chain of phases amplifies errors unless the whole disc
// from -2 to 0 lies in the method's region of stability.
constexpr double kLongestStep = 1.5;
constexpr double kMostTapeBytes = 32 << 20;  // For one stretch. Longer ones take checkpoints.
constexpr double kBytesPerStepAndValue = 14 * sizeof(double);

bool has_settled(const Tensor& earlier, const Tensor& later, double tolerance) {
  const std::vector<double> before = earlier.to_vector<double>();
  const std::vector<double> now = later.to_vector<double>();
  const double floor =
      0.01 * std::abs(std::ranges::fold_left(now, 0.0, std::plus())) / static_cast<double>(now.size());
  return std::ranges::equal(
      before, now, [&](double a, double b) { return std::abs(a - b) <= tolerance * (std::abs(b) + floor); });
}

}  // namespace

// Each stretch is a fixed share of the time so far. So a slow drift, as near capacity, is not taken for rest.
SteadyState settle(const Dynamics& paced, const Shape& shape, Device device, const Patience& patience) {
  // The path does not matter, only that the steps are stable.
  SolveOptions options{.rtol = 1e-2, .atol = 1e-3, .batched = true, .max_step = kLongestStep};
  Tensor x = Tensor::zeros(shape, {DType::float64, device});
  bool trembled = false;
  for (double time = 0; time < patience.horizon;) {
    const double steps = std::ceil(std::max(time / 4, time == 0 ? kFirstStretch : 0) / options.max_step);
    const double bytes = steps * static_cast<double>(shape.size()) * kBytesPerStepAndValue;
    options.first_step = options.max_step;
    options.checkpoint_every =
        x.requires_grad() && bytes > kMostTapeBytes ? std::lround(std::sqrt(steps)) : 0;
    const Solution stretch = solve(paced, x, 0, steps * options.max_step, options);
    if (has_settled(std::exchange(x, stretch.state), stretch.state, patience.tolerance)) return {x, true};
    // Steps at the edge of stability would leave the state trembling for ever.
    const bool trembles = static_cast<double>(stretch.accepted_steps) > steps + 2;
    if (std::exchange(trembled, trembles && time > 0) && trembles) options.max_step *= 0.7;
    time += stretch.time.value;
  }
  return {x, false};
}

SteadyState state_after(const Dynamics& f, const Shape& shape, Device device, double seconds) {
  const Solution solution = solve(f, Tensor::zeros(shape, {DType::float64, device}), 0, seconds,
                                  {.rtol = 1e-3, .atol = 1e-6, .batched = true, .times = {0.8 * seconds}});
  return {solution.state, has_settled(solution.states[0], solution.state, 1e-2)};
}

}  // namespace tailgrad::fluid
