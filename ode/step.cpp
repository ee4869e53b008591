#include "ode/step.h"

#include <algorithm>

#include "autograd/op.h"
#include "kernels/reduce.h"
#include "ode/weighted_sum.h"

namespace tailgrad {

using namespace dormand_prince;

RungeKuttaStep::RungeKuttaStep(const Dynamics& f, const Point& from, double to)
    : start_(from.time), initial_(from.state), slopes_{from.slope}, end_{to} {
  for (int stage = 1; stage < kStages; ++stage) {
    end_.state = advance(kStageWeights[stage]);
    slopes_[stage] = f(std::lerp(start_, to, kNodes[stage]), end_.state);
  }
  end_.slope = slopes_.back();
}

Tensor RungeKuttaStep::state_at(double share) const { return advance(dense_weights(share)); }

// y + h * sum(weights[i] * slopes[i]), as one op.
Tensor RungeKuttaStep::advance(const Weights& weights) const {
  Op op("solve", initial_);
  std::array<Tensor, kMaxTerms> terms;
  std::array<double, kMaxTerms> factors{};
  int count = 0;
  for (int i = 0; i < kStages; ++i) {
    if (weights[i] == 0) continue;
    op.add_input(slopes_[i]);
    terms[count] = slopes_[i];
    factors[count++] = length() * weights[i];
  }
  // The state comes last, so that the small terms are not rounded one by one.
  terms[count] = initial_;
  factors[count++] = 1;

  const Tensor y = op.result(initial_.shape());
  return op.typed([&]<class T>(T) {
    WeightedSum<T> sum{y.size(), y.mutable_data<T>()};
    for (int i = 0; i < count; ++i) sum.add(terms[i].data<T>(), factors[i]);
    op.run(sum);
    op.backward(y, [terms = std::move(terms), factors, count](Backward& pass) {
      WeightedSumBack<T> back{terms[0].size(), pass.gradient<T>()};
      for (int i = 0; i < count; ++i) back.add(pass.into<T>(terms[i]), factors[i]);
      pass.run(back);
    });
    return y;
  });
}

// On scratch memory, so that step control leaves nothing on the tape.
double RungeKuttaStep::error_ratio(const SolveOptions& options) const {
  const Device device = initial_.device();
  const int64_t size = initial_.size();
  const int64_t rows = options.batched ? initial_.shape()[0] : 1;
  return with_type(initial_.dtype(), [&]<class T>(T) {
    Scratch scratch(device);
    T* const error = scratch.take<T>(size);
    T* const scale = scratch.take<T>(size);
    const auto map = [&](Formula formula, T* out, const T* a, Operand<T> b = {}) {
      run(device, Map<T>{formula, flat(size), {out}, {a}, b});
    };
    map(Formula::abs, scale, initial_.data<T>());
    map(Formula::abs, error, end_.state.data<T>());
    map(Formula::maximum, scale, scale, {error});
    map(Formula::add, scale, scale, {.constant = static_cast<T>(options.atol / options.rtol)});

    WeightedSum<T> sum{size, error};
    for (int i = 0; i < kStages; ++i) sum.add(slopes_[i].data<T>(), length() * kErrorWeights[i]);
    sum.add(scale, 0);  // NaN where the state overflowed, which would otherwise excuse any error.
    run(device, sum);
    map(Formula::divide, error, error, {scale});
    map(Formula::multiply, error, error, {error});
    run(device, Reduce<T>{Reduction::sum, rows, size / rows, 1, error, {scale}});
    run(device, Reduce<T>{Reduction::max, 1, rows, 1, scale, {error}});
    T worst = 0;
    copy_bytes(Device::cpu, &worst, device, error, sizeof(T));
    return std::sqrt(worst * static_cast<double>(rows) / static_cast<double>(size)) / options.rtol;
  });
}

}  // namespace tailgrad
