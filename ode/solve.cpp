#include "ode/solve.h"

#include <algorithm>

#include "autograd/ops.h"
#include "ode/checkpoint.h"
#include "ode/events.h"
#include "ode/step_control.h"

namespace tailgrad {
namespace {

std::string describe(SolveError::Kind kind, double time) {
  constexpr std::array kMessages{
      "solve: too many steps by t = {:.9g}: the system may be stiff; raise max_steps or loosen the "
      "tolerances",
      "solve: the step vanished at t = {:.9g}: the solution may blow up or jump there; stop there with an "
      "event, loosen the tolerances or use float64",
      "solve: the state or its slope is not finite at t = {:.9g}: look for an overflow, a division by zero, "
      "or "
      "the root or logarithm of a negative number"};
  return fmt::format(fmt::runtime(kMessages.at(static_cast<size_t>(kind))), time);
}

void check_arguments(const Tensor& initial, double start, double end, const SolveOptions& options) {
  require(initial.size() > 0, "solve: the state is empty");
  require(!options.batched || initial.shape().rank() > 0, "solve: a batch needs a row for each system");
  require(std::isfinite(start) && !std::isnan(end) && (std::isfinite(end) || options.event),
          "solve: the times {} and {} must be finite; only an event allows an infinite end", start, end);
  require(options.rtol > 0 && options.atol > 0, "solve: rtol and atol must be positive");
  require(options.max_step > 0 && options.first_step >= 0 && options.fixed_step >= 0,
          "solve: step sizes must be positive, also for a solve backwards in time");
  double last = start;
  for (const double time : options.times) {
    require(std::min(last, end) <= time && time <= std::max(last, end),
            "solve: the time {} is out of order, or not between {} and {}", time, start, end);
    last = time;
  }
}

bool is_finite(const Tensor& x) {
  const NoGrad not_recording;
  return std::isfinite(max(abs(x)).item());
}

// The same values, with the gradient of a state that moves along f when `time` changes.
Tensor moving_with(const Time& time, double sign, const Dynamics& f, const Tensor& state) {
  if (!time.tensor.defined() || !time.tensor.requires_grad()) return state;
  return state + f(time.value, state) * (reshape(time.tensor - detach(time.tensor), {}) * sign);
}

class Solver {
 public:
  Solver(const Dynamics& f, const Point& start, const Time& end, const SolveOptions& options)
      : f_(f),
        end_(end),
        options_(options),
        direction_(end.value < start.time ? -1 : 1),
        point_(start),
        control_(f, start, end.value, options),
        event_above_(is_event_above(start)) {}

  Solution run() {
    Solution solution{end_};
    while (!solution.state.defined()) {
      if (options_.checkpoint_every > 0) skip_plain_steps(solution);
      const RungeKuttaStep step = control_.take_step(f_, point_);
      point_ = step.end();
      if (const bool was_above = std::exchange(event_above_, is_event_above(point_));
          was_above && !event_above_) {
        const Crossing crossing = locate_event(options_.event, step);
        solution.stopped_by_event = true;
        solution.time = crossing.time;
        solution.state = crossing.state;
      } else if (point_.time == end_.value) {
        solution.state = point_.state;
      }
      while (output_due(solution, solution.stopped_by_event ? solution.time.value : point_.time)) {
        const double time = options_.times[solution.states.size()];
        solution.states.push_back(step.state_at((time - step.start()) / step.length()));
      }
    }
    solution.accepted_steps = control_.accepted();
    solution.rejected_steps = control_.rejected();
    return solution;
  }

 private:
  bool is_event_above(const Point& point) const {
    return options_.event && event_value(options_.event, point.time, point.state) > 0;
  }

  bool output_due(const Solution& solution, double by) const {
    const size_t next = solution.states.size();
    return next < options_.times.size() && direction_ * (by - options_.times[next]) >= 0;
  }

  // Passes with checkpoints over the steps that hold no output, no event and not the end. The step that does
  // is left to be taken again on the caller's tape.
  void skip_plain_steps(const Solution& solution) {
    const double start = point_.time;
    for (bool blocked = false; !blocked;) {
      std::vector<double> times{point_.time};
      Tensor reached;
      {
        const Segment segment(f_, point_.time, point_.state);
        Point point = segment.start;
        while (std::ssize(times) <= options_.checkpoint_every) {
          StepControl control = control_;
          const Point next = control.take_step(segment.f, point).end();
          const bool above = is_event_above(next);
          blocked = next.time == end_.value || output_due(solution, next.time) || (event_above_ && !above);
          if (blocked) break;
          control_ = control;
          event_above_ = above;
          point = next;
          times.push_back(next.time);
        }
        reached = point.state.copy();
      }
      if (times.size() == 1) break;
      point_.time = times.back();
      point_.state = checkpoint(f_, point_.state, std::move(times), reached);
    }
    if (point_.time != start) point_.slope = f_(point_.time, point_.state);
  }

  const Dynamics& f_;
  const Time& end_;
  const SolveOptions& options_;
  double direction_;
  Point point_;
  StepControl control_;
  bool event_above_;
};

}  // namespace

SolveError::SolveError(Kind what_happened, double when)
    : Error(describe(what_happened, when)), kind(what_happened), time(when) {}

Tensor Dynamics::operator()(double t, const Tensor& y) const {
  Tensor slope = function_(t, y, inputs_);
  require(slope.shape() == y.shape(), "solve: f gave the shape {} for a state of the shape {}", slope.shape(),
          y.shape());
  require(slope.options() == y.options(), "solve: f's result has another precision or device than the state");
  return slope;
}

Solution solve(const Dynamics& f, const Tensor& initial, const Time& start, const Time& end,
               const SolveOptions& options) {
  check_arguments(initial, start.value, end.value, options);
  // To start later is to start from an earlier state.
  const Tensor state = moving_with(start, -1, f, initial);
  const Point first{start.value, state, f(start.value, state)};
  if (!is_finite(state) || !is_finite(first.slope)) {
    throw SolveError(SolveError::Kind::non_finite_state, start.value);
  }
  Solution solution = start.value == end.value
                          ? Solution{end, state, std::vector(options.times.size(), state)}
                          : Solver(f, first, end, options).run();
  solution.state = moving_with(solution.time, 1, f, solution.state);
  return solution;
}

}  // namespace tailgrad
