#include "ode/fluid/experiment.h"

#include <numeric>
#include <optional>

#include "ode/fluid/shares.h"

namespace tailgrad::fluid {
namespace {

constexpr Regime kCorrectionRegime{1e-2, 400};
constexpr int kGridSteps = 20;
constexpr double kLatencyCost = 8;  // C_phi of Eq. 9.

Fit trained_as_in_paper(const Extraction& training, Variant variant, uint64_t seed,
                        const ExperimentSettings& settings) {
  Fit fit{std::make_unique<Model>(training.network, variant, seed, settings.fit.device, 1)};
  const Observations data(training.measurements, settings.fit.device);
  fit.curves = train_dynamics(*fit.model, data, {.steps = settings.steps, .relative = false});
  if (variant != Variant::fluid) train_correction(*fit.model, {*fit.model, data}, kCorrectionRegime);
  return fit;
}

std::optional<Prediction> prediction_of(const Model& model, const Setting& setting) try {
  return model.predict(setting);
} catch (const Overload&) {
  return std::nullopt;
}

// Eq. 9.
double cost_of(std::span<const double> queues, double p95, const Goal& goal) {
  if (p95 > goal.limit) return kLatencyCost * p95;
  return std::inner_product(goal.costs.begin(), goal.costs.end(), queues.begin(), 0.0);
}

class Recorder {
 public:
  Recorder(const Extraction& training, std::span<const Measurement> tests, const ExperimentSettings& settings)
      : training_(training), tests_(tests), settings_(settings) {
    for (const auto& [set, measurements] : sets()) {
      for (const Measurement& measured : measurements) {
        add_point("measured", 0, measured.setting, measured.in_system, measured.queues,
                  measured.percentiles[kP95]);
      }
    }
  }

  void add(const std::string& name, int seed, const Fit& fit) {
    if (seed == 0) result.scores.push_back({name});
    result.scores.back().loss += fit.curves.loss.back() / settings_.seeds;
    for (size_t step = 0; step < fit.curves.loss.size(); ++step) {
      result.figures[0] += fmt::format("{},{},{},{:.6g}\n", name, seed, step, fit.curves.loss[step]);
    }
    for (const auto& [set, measurements] : sets()) {
      for (const Measurement& measured : measurements)
        compare(name, seed, set, measured, prediction_of(*fit.model, measured.setting));
    }
    const Network& network = training_.network;
    for (int step = 0; step <= kGridSteps; ++step) {
      const Setting setting =
          with_share(network.groups, network.base, 0, static_cast<double>(step) / kGridSteps);
      if (const auto predicted = prediction_of(*fit.model, setting)) {
        add_point(name, seed, setting, predicted->in_system, predicted->queues, predicted->percentiles[kP95]);
      }
    }
    if (fit.model->ude.variant() != Variant::nn) add_descent(name, seed, *fit.model);
  }

  Experiment result{{},
                    {"variant,seed,step,loss\n",
                     "variant,seed,set,p,rate,measured_in_system,in_system,measured_p95_ms,p95_ms\n",
                     "variant,seed,p,rate,in_system,p95_ms,cost\n", "variant,seed,step,p,p95_ms,cost\n"}};

 private:
  std::array<std::pair<std::string_view, std::span<const Measurement>>, 2> sets() const {
    return {{{"training", training_.measurements}, {"test", tests_}}};
  }

  void add_point(std::string_view name, int seed, const Setting& setting, double in_system,
                 std::span<const double> queues, double p95) {
    result.figures[2] +=
        fmt::format("{},{},{:.4f},{:.6g},{:.6g},{:.6g},{:.6g}\n", name, seed, setting.shares[0], setting.rate,
                    in_system, 1000 * p95, cost_of(queues, p95, settings_.goal));
  }

  void compare(const std::string& name, int seed, std::string_view set, const Measurement& measured,
               const std::optional<Prediction>& predicted) {
    const double p95 = measured.percentiles[kP95];
    if (predicted) {
      result.figures[1] +=
          fmt::format("{},{},{},{:.4f},{:.6g},{:.6g},{:.6g},{:.6g},{:.6g}\n", name, seed, set,
                      measured.setting.shares[0], measured.setting.rate, measured.in_system,
                      predicted->in_system, 1000 * p95, 1000 * predicted->percentiles[kP95]);
    }
    if (set != "test") return;
    VariantScore& score = result.scores.back();
    const double count = static_cast<double>(tests_.size()) * settings_.seeds;
    score.in_system_error +=
        (predicted ? std::abs(predicted->in_system / measured.in_system - 1) : 1) / count;
    score.p95_error += (predicted ? std::abs(predicted->percentiles[kP95] / p95 - 1) : 1) / count;
    score.overloads += predicted ? 0 : 1;
  }

  void add_descent(const std::string& name, int seed, const Model& model) {
    Optimum optimum = optimize(model, settings_.goal);
    optimum.path.push_back(optimum.outcome);
    int step = 0;
    for (const auto& [shares, cost, p95] : optimum.path) {
      result.figures[3] += fmt::format("{},{},{},{:.4f},{:.6g},{:.6g}\n", name, seed, step++, shares[0],
                                       1000 * p95, p95 > settings_.goal.limit ? kLatencyCost * p95 : cost);
    }
  }

  const Extraction& training_;
  std::span<const Measurement> tests_;
  const ExperimentSettings& settings_;
};

}  // namespace

Experiment run_experiment(const Extraction& training, std::span<const Measurement> tests,
                          const ExperimentSettings& settings) {
  require(!training.network.groups.empty(),
          "the recordings have no balanced group: give --replicas or --replica-by");
  constexpr std::array kPaper{Variant::fluid, Variant::nn, Variant::fluid_nn, Variant::fluid_nnfc,
                              Variant::fluid_nnmc};
  Recorder recorder(training, tests, settings);
  for (size_t row = 0; row <= kPaper.size(); ++row) {
    for (int seed = 0; seed < settings.seeds; ++seed) {
      const FitSettings own{settings.fit.variant, settings.fit.seed + seed, settings.fit.device};
      if (row < kPaper.size()) {
        recorder.add(std::string(name_of(kPaper[row])), seed,
                     trained_as_in_paper(training, kPaper[row], own.seed, settings));
      } else {
        recorder.add(fmt::format("fit {}", name_of(own.variant)), seed, fit(training, own));
      }
      if (settings.fit.progress)
        settings.fit.progress((static_cast<double>(row) + (seed + 1.0) / settings.seeds) /
                              (kPaper.size() + 1));
    }
  }
  return std::move(recorder.result);
}

}  // namespace tailgrad::fluid
