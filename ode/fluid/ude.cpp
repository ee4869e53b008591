#include "ode/fluid/ude.h"

#include "ode/fluid/newton.h"
#include "ode/fluid/shares.h"

namespace tailgrad::fluid {
namespace {

constexpr int64_t kHidden = 20;
constexpr double kOutputUnit = 0.1;       // Of the base rate.
constexpr double kSlowingPenalty = 0.1;   // Beside the network's weights: the line is the likelier cause.
constexpr double kLatenciesToSettle = 8;  // The paper's 2 s, for its application.
constexpr int32_t kMostPhasesForRk45 = 200;

std::vector<double> queue_utilisations(const Network& network, std::span<const double> class_demands) {
  std::vector<double> utilisations(network.queues.size());
  for (size_t i = 0; i < class_demands.size(); ++i) {
    const Queue& queue = network.queues[network.classes[i].queue];
    if (!queue.is_delay()) utilisations[network.classes[i].queue] += class_demands[i] / queue.processors;
  }
  return utilisations;
}

}  // namespace

Ude::Ude(Network network, Variant variant, const Parameters& parameters, double gain)
    : network_(std::move(network)), variant_(variant), space_(network_, parameters.options().device) {
  const Device device = space_.device();
  const int64_t shares = std::ssize(network_.base.shares);
  const int64_t classes = std::ssize(network_.classes);
  const std::vector<double> demands = class_demand(network_, network_.base);
  for (int64_t i = 0; i < classes; ++i)
    mean_latency_ += network_.classes[i].awaited ? demands[i] / network_.base.rate : 0;

  std::vector<int32_t> inputs;
  for (const Group& group : network_.groups) {
    for (int32_t i = 0; i + 1 < group.size; ++i) inputs.push_back(group.first + i);
  }
  input_shares_ = {inputs, shares, device};
  base_shares_ = row_of(network_.base.shares, device);
  if (variant == Variant::fluid) return;
  const int64_t settings = 1 + std::ssize(inputs);
  if (variant != Variant::fluid_speed) {
    const int64_t outputs = variant == Variant::fluid_nnmc ? space_.flow_count() : space_.phases();
    correction_ = {
        parameters / "network", {space_.phases() + settings, kHidden, kHidden, kHidden, outputs}, gain};
    return;
  }

  correction_ = {parameters / "network", {settings, kHidden, classes}, gain};
  slowing_ = parameters.full("slowing", {std::ssize(network_.queues)}, 0);
  const Setting even{1, normalised(network_.groups, std::vector<double>(shares, 1))};
  const std::vector<double> even_loads = queue_utilisations(network_, class_demand(network_, even));
  std::vector<int32_t> share_of_class, queue_of_class;
  std::vector<double> unit_loads, base_loads;
  for (const JobClass& job_class : network_.classes) {
    const int32_t share = network_.queues[job_class.queue].share;
    share_of_class.push_back(share + 1);
    queue_of_class.push_back(job_class.queue);
    unit_loads.push_back(even_loads[job_class.queue] / (share == kNone ? 1 : even.shares[share]));
    base_loads.push_back(unit_loads.back() * network_.base.rate *
                         (share == kNone ? 1 : network_.base.shares[share]));
  }
  share_of_class_ = {share_of_class, shares + 1, device};
  queue_of_class_ = {queue_of_class, std::ssize(network_.queues), device};
  unit_loads_ = row_of(unit_loads, device);
  base_loads_ = row_of(base_loads, device);
}

Tensor Ude::inputs_of(const Settings& settings) const {
  return concat(
      {settings.rate / network_.base.rate - 1, pick_columns(settings.shares - base_shares_, input_shares_)},
      1);
}

// The logarithm of a class's service time is a line in its own queue's load, plus the network's output.
Tensor Ude::class_speeds(const Settings& settings) const {
  const Tensor traffic = concat({settings.rate, settings.rate * settings.shares}, 1);
  const Tensor added_load = pick_columns(traffic, share_of_class_) * unit_loads_ - base_loads_;
  return exp(correction_(inputs_of(settings)) - added_load * gather(slowing_, queue_of_class_));
}

Rates Ude::rates(const Settings& settings) const {
  Rates rates = space_.rates_at(settings);
  if (variant_ == Variant::fluid_speed) {
    rates.entries =
        rates.entries * pick_columns(pick_columns(class_speeds(settings), space_.class_of), space_.sources);
  }
  return rates;
}

std::vector<double> Ude::utilisations(const Setting& setting) const {
  std::vector<double> demands = class_demand(network_, setting);
  if (variant_ == Variant::fluid_speed) {
    const NoGrad not_recording;
    const std::vector<double> speeds =
        class_speeds(Settings::of({&setting, 1}, space_.device())).to_vector<double>();
    std::ranges::transform(demands, speeds, demands.begin(), std::divides{});
  }
  return queue_utilisations(network_, demands);
}

// The variants' last steps are linear, so they are applied once to the last layer and not to every output.
Tensor Ude::in_phases(const Tensor& outputs) const {
  const Tensor flows = outputs * (kOutputUnit * network_.base.rate);
  if (variant_ == Variant::fluid_nnfc) return flows - sum_rows(flows) / space_.phases();  // Eq. 8
  return variant_ == Variant::fluid_nnmc ? space_.apply_flows(flows) : flows;
}

Field Ude::field(const Settings& settings) const {
  Field field{rates(settings)};
  if (variant_ == Variant::fluid || variant_ == Variant::fluid_speed) return field;
  if (variant_ == Variant::nn) field.rates = {field.rates.entries * 0.0, field.rates.inflow * 0.0};

  field.network = correction_.layers;
  auto& [weight, bias] = field.network.front();
  bias = linear(inputs_of(settings), slice(weight, 0, space_.phases(), weight.shape()[0]), bias);
  weight = slice(weight, 0, 0, space_.phases()) / state_unit();
  Layer& last = field.network.back();
  last = {in_phases(last.weight),
          reshape(in_phases(reshape(last.bias, {1, last.bias.size()})), {space_.phases()})};
  return field;
}

// A busy queue serves each job at about the share g = (1 - u^z)^(1/z), for its utilisation u. That is known
// beforehand unless a network adds flows.
Tensor Ude::paces(const Settings& settings) const {
  if (variant_ != Variant::fluid && variant_ != Variant::fluid_speed) return space_.leave_rates;
  const std::vector<double> rates = settings.rate.to_vector<double>();
  const std::vector<double> shares = settings.shares.to_vector<double>();
  const int64_t width = settings.shares.shape()[1];
  std::vector<double> slowdowns;
  for (int64_t row = 0; row < settings.rows(); ++row) {
    const std::vector<double> used =
        utilisations({rates[row], {shares.begin() + row * width, shares.begin() + (row + 1) * width}});
    for (size_t queue = 0; queue < used.size(); ++queue) {
      const double z = network_.queues[queue].smoothing;
      slowdowns.push_back(used[queue] < 1 ? std::pow(1 - std::pow(used[queue], z), 1 / z) : 1);
    }
  }
  const Tensor by_queue =
      Tensor::from(slowdowns, {settings.rows(), std::ssize(network_.queues)}, settings.rate.options());
  return pick_columns(by_queue, space_.queue_of) * space_.leave_rates;
}

// Dividing each phase's equation by its own rate keeps the steady state. It takes away the stiffness, and
// with it most of the steps.
SteadyState Ude::steady_state(const Settings& settings, const Patience& patience, Solver solver) const {
  Field paced = field(settings);
  const bool suits_newton =
      space_.phases() > kMostPhasesForRk45 && variant_ != Variant::nn && space_.device() == Device::cpu;
  if (solver == Solver::newton || (solver == Solver::automatic && suits_newton)) {
    require(variant_ != Variant::nn, "the variant nn has no steady state for Newton's method to find");
    if (const auto x = newton_steady_state(space_, paced)) return {*x, true};
  }
  const Shape shape = paced.rates.inflow.shape();
  if (variant_ == Variant::nn)
    return state_after(dynamics_of(space_, paced), shape, space_.device(),
                       kLatenciesToSettle * mean_latency_);

  const Tensor rates = paces(settings);
  paced.rates = {paced.rates.entries / pick_columns(rates, space_.targets), paced.rates.inflow / rates};
  if (!paced.network.empty()) {
    Layer& last = paced.network.back();
    last = {last.weight / rates, last.bias / reshape(rates, {space_.phases()})};
  }
  return settle(dynamics_of(space_, paced), shape, space_.device(), patience);
}

Tensor Ude::squared_weights() const {
  const Tensor squares = correction_.squared_weights();
  return slowing_.defined() ? squares + sum(slowing_ * slowing_) * kSlowingPenalty : squares;
}

}  // namespace tailgrad::fluid
