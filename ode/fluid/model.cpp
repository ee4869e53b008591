#include "ode/fluid/model.h"

#include <fmt/format.h>

#include <algorithm>

namespace tailgrad::fluid {
namespace {

// Counting alone makes measured shares and rates differ by about this much from those that were set.
constexpr double kShareSlack = 0.02;
constexpr double kRateSlack = 0.05;

}  // namespace

Model::Model(Network network, Variant variant, uint64_t seed, Device device, double gain)
    : parameters(seed, {DType::float64, device}),
      ude(std::move(network), variant, parameters / "dynamics", gain),
      correction(ude, parameters / "percentile") {}

SteadyState Model::steady_state(const Setting& setting, const Settings& on_tape) const {
  const std::vector<double> utilisations = ude.utilisations(setting);
  const size_t busiest = std::ranges::max_element(utilisations) - utilisations.begin();
  const auto overload = [&](std::string_view cause) {
    return Overload(fmt::format("overload: at {:.4g} requests a second, {} {}", setting.rate,
                                network().queues[busiest].name, cause));
  };
  if (!(utilisations[busiest] < 1)) throw overload("gets more work than its processors can do");
  try {
    SteadyState state = ude.steady_state(on_tape, kForAnswers, solver);
    if (state.settled || ude.variant() == Variant::nn) return state;
  } catch (const SolveError&) {
    throw overload("is the busiest queue, and the model's state grows without bound");
  }
  throw overload("is so busy that the model does not settle");
}

Tensor Model::percentile(const Settings& settings, const Tensor& x, double level) const {
  return fluid_percentiles(ude, settings, x, {&level, 1}) *
         exp(correction.at_level(correction.inputs_of(x), level));
}

Prediction Model::predict(const Setting& setting, std::span<const size_t> levels) const {
  const Settings settings = on_tape(setting);
  const auto [x, settled] = steady_state(setting, settings);
  Prediction prediction{std::max(sum(x * ude.space().awaited).item(), 0.0),
                        relu(ude.space().queue_populations(x)).to_vector<double>(),
                        ude.utilisations(setting),
                        {},
                        settled};
  for (const size_t i : levels) prediction.percentiles[i] = percentile(settings, x, kLevels[i]).item();
  return prediction;
}

std::vector<std::string> Model::extrapolations(const Setting& setting) const {
  std::vector<std::string> found;
  const auto [slowest, fastest] = std::ranges::minmax(seen, {}, &Setting::rate);
  if (setting.rate < slowest.rate * (1 - kRateSlack) || setting.rate > fastest.rate * (1 + kRateSlack)) {
    found.push_back(fmt::format("the rate {:.4g} is outside the {:.4g} to {:.4g} that were recorded",
                                setting.rate, slowest.rate, fastest.rate));
  }
  const std::vector<int32_t> replicas = network().replicas();
  for (size_t i = 0; i < replicas.size(); ++i) {
    const auto [least, most] =
        std::ranges::minmax(seen, {}, [i](const Setting& one) { return one.shares[i]; });
    if (setting.shares[i] >= least.shares[i] - kShareSlack &&
        setting.shares[i] <= most.shares[i] + kShareSlack)
      continue;
    found.push_back(fmt::format("the share {:.2f} of {} is outside the {:.2f} to {:.2f} that were recorded",
                                setting.shares[i], network().queues[replicas[i]].name, least.shares[i],
                                most.shares[i]));
  }
  return found;
}

}  // namespace tailgrad::fluid
