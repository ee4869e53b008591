#include "ode/fluid/training.h"

#include <optional>

#include "nn/optimizers.h"

namespace tailgrad::fluid {
namespace {

// It depends on the step alone, so that a shorter run is the start of a longer one.
double learning_rate(double first, int step) { return first / (1 + step / 100.0); }

template <class Field>
Tensor rows_of(std::span<const Measurement> measurements, Field field, Device device) {
  std::vector<double> values;
  for (const Measurement& measured : measurements)
    values.insert(values.end(), (measured.*field).begin(), (measured.*field).end());
  return Tensor::from(values, {std::ssize(measurements), std::ssize(measurements[0].*field)},
                      {DType::float64, device});
}

// 1 for each row but the one that is left out.
Tensor training_rows(const Tensor& like, int32_t left_out) {
  std::vector<double> kept(like.shape()[0], 1);
  if (left_out != kNone) kept[left_out] = 0;
  return Tensor::from(kept, {std::ssize(kept), 1}, like.options());
}

}  // namespace

Observations::Observations(std::span<const Measurement> measurements, Device device)
    : classes(rows_of(measurements, &Measurement::classes, device)),
      percentiles(rows_of(measurements, &Measurement::percentiles, device)) {
  std::vector<Setting> all;
  for (const Measurement& measured : measurements) all.push_back(measured.setting);
  settings = Settings::of(all, device);
}

Curves train_dynamics(const Model& model, const Observations& data, const Regime& regime) {
  const Parameters parameters = model.parameters / "dynamics";
  const Tensor kept = training_rows(data.classes, regime.left_out);
  const Tensor totals = regime.relative ? sum_rows(data.classes) : Tensor::full({}, 1, kept.options());
  const bool learns = model.ude.variant() != Variant::fluid;
  std::optional<Adam> adam;
  if (learns) adam.emplace(parameters.list());

  Curves curves;
  NamedTensors last_good = parameters.snapshot();
  Tape tape;
  for (int step = 0;; ++step, tape.clear()) {
    Tensor x;
    try {
      x = model.ude.steady_state(data.settings, kForTraining, model.solver).x;
    } catch (const SolveError&) {
      if (step == 0) throw;
      parameters.assign(last_good);
      break;
    }
    const Tensor errors = model.ude.space().class_populations(x) - data.classes;
    const Tensor squares = errors * errors;
    const Tensor by_row = sum_rows(squares) / (totals * totals);
    curves.loss.push_back(sum(squares * kept).item());
    curves.left_out.push_back(sum(by_row * (1 - kept)).item());
    if (!learns || step == regime.steps) break;

    last_good = parameters.snapshot();
    tape.backward(sum(by_row * kept) + model.ude.squared_weights() * regime.penalty);
    adam->settings.learning_rate =
        learning_rate(model.ude.variant() == Variant::fluid_speed ? 0.03 : 0.01, step);
    adam->step();
  }
  return curves;
}

PercentileErrors::PercentileErrors(const Model& model, const Observations& data) {
  const Tensor x = model.ude.steady_state(data.settings, kForTraining, model.solver).x;
  in_system = sum_rows(x * model.ude.space().awaited);
  inputs = model.correction.inputs_of(x);
  log_ratios = log(data.percentiles / fluid_percentiles(model.ude, data.settings, x, kLevels));
}

double train_correction(const Model& model, const PercentileErrors& errors, const Regime& regime) {
  const Tensor kept = training_rows(errors.inputs, regime.left_out);
  Adam adam((model.parameters / "percentile").list());
  Tape tape;
  for (int step = 0; step < regime.steps; ++step, tape.clear()) {
    const Tensor misses = model.correction(errors.inputs) - errors.log_ratios;
    tape.backward(sum(misses * misses * kept) + model.correction.squared_weights() * regime.penalty);
    adam.settings.learning_rate = learning_rate(0.03, step);
    adam.step();
  }
  const Tensor misses = slice(model.correction(errors.inputs) - errors.log_ratios, 1, kP95, kP95 + 1);
  return sum(abs(exp(misses) - 1) * (1 - kept)).item();
}

}  // namespace tailgrad::fluid
