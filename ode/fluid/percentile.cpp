#include "ode/fluid/percentile.h"

#include <algorithm>

namespace tailgrad::fluid {
namespace {

constexpr int64_t kCorrectionWidth = 8;
// Per mean latency. A faster phase is slowed to this, and the time that it adds is taken off again. That
// bounds the steps, and changes only a share of 1e-6 of the variance.
constexpr double kFastestRate = 1000;

constexpr double kWaitingScale = 3;  // Gives it about the range of the other inputs.

}  // namespace

Tensor fluid_percentiles(const Ude& ude, const Settings& settings, const Tensor& x,
                         std::span<const double> levels) {
  const StateSpace& space = ude.space();
  const Rates rates = ude.rates(settings);
  const Tensor slowed =
      minimum(kFastestRate / ude.mean_latency() / space.leave_rates, Tensor::full({}, 1, x.options()));
  const Tensor added_time = sum_rows(relu(x) * space.awaited * (1 / slowed - 1)) / settings.rate;
  const Tensor entries =
      rates.entries * space.followed * pick_columns(space.processor_share(x) * slowed, space.sources);
  const Tensor starts = rates.inflow / settings.rate;
  const Tensor no_inflow = Tensor::zeros({1, space.phases()}, x.options());

  std::vector<Tensor> times;
  for (int64_t row = 0; row < settings.rows(); ++row) {
    const Dynamics f =
        dynamics_of(space, {.rates = {slice(entries, 0, row, row + 1), no_inflow}, .linear = true});
    Solution left{0, slice(starts, 0, row, row + 1)};
    for (const double level : levels) {
      const auto remaining = [level](double, const Tensor& pi) { return sum(pi) - (1 - level); };
      left = solve(f, left.state, left.time, HUGE_VAL, {.rtol = 1e-6, .atol = 1e-9, .event = remaining});
      times.push_back(reshape(left.time.tensor, {1}));
    }
  }
  return reshape(concat(times, 0), {settings.rows(), std::ssize(levels)}) - added_time;
}

PercentileCorrection::PercentileCorrection(const Ude& ude, const Parameters& parameters)
    : space_(ude.space()) {
  std::vector<double> inverses;
  for (const Queue& queue : ude.network().queues)
    inverses.push_back(queue.is_delay() ? 0 : 1 / queue.processors);
  inverse_processors_ = row_of(inverses, space_.device());
  const int64_t inputs = std::ssize(inverses) + 1;
  network_ = {parameters, {inputs, kCorrectionWidth, kLevels.size()}, 0};
  linear_ = parameters.full("linear", {inputs, kLevels.size()}, 0);
}

Tensor PercentileCorrection::inputs_of(const Tensor& x) const {
  const Tensor jobs = relu(x) + 1e-12;
  const Tensor share = space_.processor_share(jobs);
  const Tensor awaited = jobs * space_.awaited;
  const Tensor busy = space_.queue_populations(jobs * share) * inverse_processors_;
  const Tensor waiting = sum_rows(awaited * (1 - share)) / sum_rows(awaited);
  return concat({waiting * kWaitingScale, busy}, 1);
}

Tensor PercentileCorrection::operator()(const Tensor& inputs) const {
  return network_(inputs) + matmul(inputs, linear_);
}

Tensor PercentileCorrection::at_level(const Tensor& inputs, double level) const {
  const auto tail = [](double of) { return -std::log1p(-of); };
  const size_t upper =
      std::clamp<size_t>(std::ranges::lower_bound(kLevels, level) - kLevels.begin(), 1, kLevels.size() - 1);
  const double part =
      (tail(level) - tail(kLevels[upper - 1])) / (tail(kLevels[upper]) - tail(kLevels[upper - 1]));
  std::vector<double> weights(kLevels.size());
  weights[upper] = std::clamp(part, 0.0, 1.0);
  weights[upper - 1] = 1 - weights[upper];
  return sum_rows((*this)(inputs)*row_of(weights, space_.device()));
}

Tensor PercentileCorrection::squared_weights() const {
  return network_.squared_weights() + sum(linear_ * linear_);
}

}  // namespace tailgrad::fluid
