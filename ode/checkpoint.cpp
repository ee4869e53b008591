#include "ode/checkpoint.h"

#include "autograd/op.h"

namespace tailgrad {
namespace {

std::vector<Tensor> copies_of(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> copies;
  copies.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    copies.push_back(input.requires_grad() ? input.as_parameter() : input.copy());
  }
  return copies;
}

template <Real T>
void copy_values(Device device, int64_t size, const T* from, Output<T> to) {
  run(device, Map<T>{Formula::copy, flat(size), to, {from}});
}

// Parameters that f captured get their gradients straight from the inner tape.
template <Real T>
void replay(Backward& pass, const Dynamics& f, const Tensor& initial, std::span<const double> times) {
  Segment segment(f, times[0], initial);
  Point point = segment.start;
  for (const double time : times.subspan(1)) point = RungeKuttaStep(segment.f, point, time).end();

  const Tensor seed = Tensor::uninitialised(initial.shape(), initial.options());
  copy_values<T>(seed.device(), seed.size(), pass.gradient<T>(), {seed.mutable_data<T>()});
  segment.tape.backward(point.state, seed);

  const auto hand_back = [&](const Tensor& copy, const Tensor& original) {
    if (!original.requires_grad()) return;
    copy_values<T>(copy.device(), copy.size(), copy.grad().data<T>(), pass.into<T>(original));
  };
  hand_back(segment.start.state, initial);
  for (size_t i = 0; i < f.inputs().size(); ++i) hand_back(segment.f.inputs()[i], f.inputs()[i]);
}

}  // namespace

Segment::Segment(const Dynamics& outer_f, double time, const Tensor& state)
    : f(outer_f.with_inputs(copies_of(outer_f.inputs()))), start{time, state.as_parameter()} {
  start.slope = f(time, start.state);
}

Tensor checkpoint(const Dynamics& f, const Tensor& initial, std::vector<double> times,
                  const Tensor& reached) {
  // This stands for the parameters that f may have captured, so that the rule is always recorded.
  const Tensor captured = Tensor::zeros({}, initial.options()).as_parameter();
  Op op("solve", initial, captured);
  for (const Tensor& input : f.inputs()) op.add_input(input);
  const Tensor y = op.result_viewing(reached, reached.shape());
  return op.typed([&]<class T>(T) {
    op.backward(
        y, [f, initial, times = std::move(times)](Backward& pass) { replay<T>(pass, f, initial, times); });
    return y;
  });
}

}  // namespace tailgrad
