#include "ode/step_control.h"

#include <algorithm>
#include <limits>

#include "autograd/ops.h"

namespace tailgrad {
namespace {

constexpr double kSafety = 0.9;
constexpr double kMostShrinking = 0.2;
constexpr double kMostGrowth = 10;
constexpr double kMemory = 0.04;  // The exponent of the last error.
constexpr double kExponent = 0.2 - 0.75 * kMemory;
constexpr double kSmallestError = 1e-4;

// Steps below this no longer tell their stages' times apart.
double smallest_step(double time) {
  return std::max(16 * std::numeric_limits<double>::epsilon() * std::abs(time), 1e-100);
}

// Hairer, Norsett and Wanner, II.4: from the sizes of the state, its slope and the change in that slope.
double estimate_first_step(const Dynamics& f, const Point& start, double end, const SolveOptions& options) {
  const NoGrad not_recording;
  const Tensor scale = abs(start.state) * options.rtol + options.atol;
  const auto norm = [&](const Tensor& x) { return max(abs(x / scale)).item(); };
  const double state = norm(start.state);
  const double slope = norm(start.slope);
  const double trial =
      std::min(state < 1e-5 || slope < 1e-5 ? 1e-6 : 0.01 * state / slope, std::abs(end - start.time));
  const double toward = std::copysign(trial, end - start.time);
  const double bend = norm(f(start.time + toward, start.state + start.slope * toward) - start.slope) / trial;
  const double step = std::isfinite(bend) ? std::pow(0.01 / std::max({slope, bend, 1e-15}), 0.2) : trial;
  return std::max(std::min(100 * trial, step), 100 * smallest_step(start.time));
}

}  // namespace

StepControl::StepControl(const Dynamics& f, const Point& start, double end, const SolveOptions& options)
    : options_(&options),
      end_(end),
      direction_(end < start.time ? -1 : 1),
      size_(options.fixed_step > 0   ? options.fixed_step
            : options.first_step > 0 ? options.first_step
                                     : estimate_first_step(f, start, end, options)) {}

RungeKuttaStep StepControl::take_step(const Dynamics& f, const Point& from) {
  using Kind = SolveError::Kind;
  const bool fixed = options_->fixed_step > 0;
  const double left = std::abs(end_ - from.time);
  double most_growth = kMostGrowth;
  for (double error = 0;; ++rejected_) {
    if (accepted_ + rejected_ >= options_->max_steps) throw SolveError(Kind::too_many_steps, from.time);
    size_ = std::min(size_, options_->max_step);
    if (size_ < std::min(left, smallest_step(from.time))) {
      throw SolveError(std::isfinite(error) ? Kind::vanishing_step : Kind::non_finite_state, from.time);
    }
    // Rounding must not leave a sliver for another step.
    const bool last = size_ * (1 + 1e-9) >= left;
    RungeKuttaStep step(f, from, last ? end_ : from.time + direction_ * size_);
    error = step.error_ratio(*options_);
    if (fixed && !std::isfinite(error)) throw SolveError(Kind::non_finite_state, from.time);

    const double factor = std::isfinite(error) ? kSafety * std::pow(error, -kExponent) : 0;
    if (fixed || error <= 1) {
      if (!fixed) size_ *= std::min(factor * std::pow(last_error_, kMemory), most_growth);
      last_error_ = std::max(error, kSmallestError);
      ++accepted_;
      return step;
    }
    size_ = std::min(size_, left) * std::max(factor, kMostShrinking);
    most_growth = 1;
  }
}

}  // namespace tailgrad
