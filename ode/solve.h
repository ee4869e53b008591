#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "autograd/tape.h"

namespace tailgrad {

// The right-hand side dy/dt = f(t, y), made of tape ops.
class Dynamics {
 public:
  using Inputs = std::span<const Tensor>;
  using Function = std::function<Tensor(double t, const Tensor& y, Inputs inputs)>;

  template <std::invocable<double, const Tensor&> Plain>
  Dynamics(Plain f) : function_([f = std::move(f)](double t, const Tensor& y, Inputs) { return f(t, y); }) {}
  // Checkpoints run f again on another tape. So with them, f may capture parameters and constants, but must
  // be handed the results of earlier ops as `inputs`. What it refers to must live until the backward pass.
  Dynamics(Function f, std::vector<Tensor> inputs) : function_(std::move(f)), inputs_(std::move(inputs)) {}

  Tensor operator()(double t, const Tensor& y) const;

  const std::vector<Tensor>& inputs() const { return inputs_; }
  Dynamics with_inputs(std::vector<Tensor> inputs) const { return {function_, std::move(inputs)}; }

 private:
  Function function_;
  std::vector<Tensor> inputs_;
};

// Time is always a double. Where it depends on parameters, as an event's does, `tensor` carries its gradient.
struct Time {
  Time(double time = 0) : value(time) {}
  Time(const Tensor& time) : value(time.item()), tensor(time) {}

  double value;
  Tensor tensor;
};

// One value. The solve ends where it falls from above zero to zero. A dip within one step is not seen.
using Event = std::function<Tensor(double t, const Tensor& y)>;

struct SolveOptions {
  // A step is kept if the root mean square of error / (atol + rtol * |y|) is at most 1.
  double rtol = 1e-6;
  double atol = 1e-8;
  bool batched = false;  // Each row of y is a system of its own, and must pass that test by itself.

  double first_step = 0;  // By default it is estimated.
  double max_step = HUGE_VAL;
  double fixed_step = 0;        // Turns step control off.
  int64_t max_steps = 100'000;  // Rejected ones count.

  std::vector<double> times;  // At which to give the state, in the order in which they are reached.
  Event event;

  // Keeps only the state after every so many steps, and takes them again in the backward pass.
  int64_t checkpoint_every = 0;
};

struct Solution {
  Time time;  // The end, or the event's.
  Tensor state;
  std::vector<Tensor> states;  // For those of `times` that were reached.
  bool stopped_by_event = false;
  int64_t accepted_steps = 0;
  int64_t rejected_steps = 0;
};

class SolveError : public Error {
 public:
  enum class Kind : uint8_t { too_many_steps, vanishing_step, non_finite_state };
  SolveError(Kind what_happened, double when);

  Kind kind;
  double time;
};

// Dormand-Prince RK45, forwards or backwards in time, in the precision and on the device of `initial`.
// Gradients flow through the accepted steps, whose sizes count as constants.
Solution solve(const Dynamics& f, const Tensor& initial, const Time& start, const Time& end,
               const SolveOptions& options = {});

}  // namespace tailgrad
