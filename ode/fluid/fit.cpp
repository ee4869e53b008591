#include "ode/fluid/fit.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "base/threads.h"

namespace tailgrad::fluid {
namespace {

constexpr std::array kPenalties{1e-3, 1e-4, 1e-5};
constexpr std::array kCorrectionPenalties{1e-1, 1e-2, 1e-3, 1e-4};
constexpr int kMostSteps = 200;
constexpr int kStepsBetweenStops = 25;
constexpr int kCorrectionSteps = 400;
constexpr size_t kMostFolds = 6;
constexpr size_t kFewestFoldsToChoose = 3;

class Fitter {
 public:
  Fitter(const Extraction& extraction, const FitSettings& settings)
      : extraction_(extraction),
        settings_(settings),
        variant_(extraction.measurements.size() > 1 ? settings.variant : Variant::fluid) {
    // The base is never left out: the fluid model itself has seen it.
    const size_t others = extraction.measurements.size() - 1;
    const size_t folds = std::min(others, kMostFolds);
    for (size_t fold = 0; fold < folds; ++fold) {
      const size_t number = fold * others / folds;
      left_out_.push_back(static_cast<int32_t>(number < extraction.base ? number : number + 1));
    }
  }

  Fit run() {
    const bool learns = variant_ != Variant::fluid;
    const bool chooses = learns && left_out_.size() >= kFewestFoldsToChoose;
    all_runs_ = left_out_.size() * (chooses ? kPenalties.size() + 1 : 1) + 1;
    Fit fit{new_model(), chooses ? choose_regime() : Regime{kPenalties[0], learns ? kMostSteps : 0}};
    const Regime correction = validate(fit,
                                       chooses ? std::span<const double>(kCorrectionPenalties)
                                               : std::span(kCorrectionPenalties).subspan(1, 1),
                                       learns ? kCorrectionSteps : 0);

    const Observations data = observations();
    const auto start = std::chrono::steady_clock::now();
    fit.curves = train_dynamics(*fit.model, data, fit.regime);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    fit.seconds_per_step = took.count() / static_cast<double>(fit.curves.loss.size());
    train_correction(*fit.model, {*fit.model, data}, correction);
    for (const Measurement& measured : extraction_.measurements) fit.model->seen.push_back(measured.setting);
    return fit;
  }

 private:
  std::unique_ptr<Model> new_model() const {
    auto model = std::make_unique<Model>(extraction_.network, variant_, settings_.seed, settings_.device);
    model->solver = settings_.solver;
    return model;
  }
  Observations observations() const { return {extraction_.measurements, settings_.device}; }

  // The GPU has one queue, so its runs take turns.
  void for_each_run(size_t count, FunctionRef<void(size_t)> body) {
    const int parts = settings_.device == Device::cpu ? std::min(thread_count(), static_cast<int>(count)) : 1;
    if (count == 0) return;
    parallel_parts(parts, [&](int part) {
      for (size_t run = part; run < count; run += parts) {
        body(run);
        const std::lock_guard lock(mutex_);
        if (settings_.progress)
          settings_.progress(static_cast<double>(++runs_done_) / static_cast<double>(all_runs_));
      }
    });
  }

  Regime choose_regime() {
    const size_t folds = left_out_.size();
    std::vector<Curves> curves(kPenalties.size() * folds);
    for_each_run(curves.size(), [&](size_t run) {
      curves[run] = train_dynamics(*new_model(), observations(),
                                   {kPenalties[run / folds], kMostSteps, left_out_[run % folds]});
    });
    Regime best;
    double least = HUGE_VAL;
    for (size_t penalty = 0; penalty < kPenalties.size(); ++penalty) {
      for (int steps = 0; steps <= kMostSteps; steps += kStepsBetweenStops) {
        double error = 0;
        for (const Curves& fold : std::span(curves).subspan(penalty * folds, folds)) {
          error += steps < std::ssize(fold.left_out) ? std::sqrt(fold.left_out[steps]) : HUGE_VAL;
        }
        if (error >= least) continue;
        least = error;
        best = {kPenalties[penalty], steps};
      }
    }
    return best;
  }

  // Measures the errors of the fit's regime, and returns the best for the percentiles' correction.
  Regime validate(Fit& fit, std::span<const double> penalties, int steps) {
    const size_t folds = left_out_.size();
    std::vector<double> in_system_errors(folds), p95_errors(folds * penalties.size());
    for_each_run(folds, [&](size_t fold) {
      const int32_t left_out = left_out_[fold];
      const auto model = new_model();
      const Observations data = observations();
      train_dynamics(*model, data, {fit.regime.penalty, fit.regime.steps, left_out});
      const PercentileErrors errors(*model, data);
      in_system_errors[fold] = std::abs(
          errors.in_system.to_vector<double>()[left_out] / extraction_.measurements[left_out].in_system - 1);
      const NamedTensors untrained = model->parameters.snapshot();
      for (size_t i = 0; i < penalties.size(); ++i) {
        model->parameters.assign(untrained);
        p95_errors[i * folds + fold] = train_correction(*model, errors, {penalties[i], steps, left_out});
      }
    });
    const auto mean_of = [folds](std::span<const double> errors) {
      return folds == 0 ? 0 : std::ranges::fold_left(errors, 0.0, std::plus()) / static_cast<double>(folds);
    };
    std::vector<double> means;
    for (size_t i = 0; i < penalties.size(); ++i)
      means.push_back(mean_of(std::span(p95_errors).subspan(i * folds, folds)));
    const size_t best = std::ranges::min_element(means) - means.begin();
    fit.folds = static_cast<int>(folds);
    fit.in_system_error = mean_of(in_system_errors);
    fit.model->p95_error = means[best];
    return {penalties[best], steps};
  }

  const Extraction& extraction_;
  const FitSettings& settings_;
  Variant variant_;
  std::vector<int32_t> left_out_;
  std::mutex mutex_;
  size_t runs_done_ = 0;
  size_t all_runs_ = 1;
};

}  // namespace

Fit fit(const Extraction& extraction, const FitSettings& settings) {
  return Fitter(extraction, settings).run();
}

}  // namespace tailgrad::fluid
