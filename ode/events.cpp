#include "ode/events.h"

#include "autograd/ops.h"

namespace tailgrad {

double event_value(const Event& event, double time, const Tensor& state) {
  const NoGrad not_recording;
  const Tensor value = event(time, state);
  require(value.size() == 1,
          "solve: an event must be one value, not the shape {}; take the minimum of several", value.shape());
  const double number = value.item();
  require(!std::isnan(number), "solve: the event is not a number at t = {:.9g}", time);
  return number;
}

Crossing locate_event(const Event& event, const RungeKuttaStep& step) {
  const auto time_at = [&](double share) { return std::lerp(step.start(), step.end().time, share); };
  const auto value_at = [&](double share) {
    const NoGrad not_recording;
    return event_value(event, time_at(share), step.state_at(share));
  };
  const bool precise = step.end().state.dtype() == DType::float64;
  double share = 1;
  for (double above = 0; share - above > (precise ? 0x1p-50 : 0x1p-26);) {
    const double middle = (above + share) / 2;
    (value_at(middle) > 0 ? above : share) = middle;
  }

  // The event's rate of change along the dense output. Five points are exact for one that is linear in the
  // state, and this gap balances rounding against truncation for the others.
  const double gap = precise ? 1e-3 : 5e-2;
  const auto difference = [&](double by) { return value_at(share + by) - value_at(share - by); };
  const double rate = (8 * difference(gap) - difference(2 * gap)) / (12 * gap * step.length());

  // The implicit function theorem: raising the event by d moves its zero by -d / rate.
  Crossing crossing{time_at(share), step.state_at(share)};
  const Tensor value = reshape(event(crossing.time.value, crossing.state), {});
  crossing.time.tensor = (detach(value) - value) * (rate != 0 ? 1 / rate : 0) + crossing.time.value;
  return crossing;
}

}  // namespace tailgrad
