#include "ode/fluid/state_space.h"

#include <algorithm>
#include <numeric>

namespace tailgrad::fluid {
namespace {

constexpr double kNegligibleRate = 1e-6;

// Terms factor * (the probability of a branch) from one phase to another. Branch 0 is certain.
struct Terms {
  void add(int32_t source, int32_t target, double factor, int32_t branch = 0, bool forks = false) {
    sources.push_back(source);
    targets.push_back(target);
    factors.push_back(factor);
    branches.push_back(branch);
    followed.push_back(forks ? 0 : 1);
  }

  std::vector<int32_t> sources, targets, branches;
  std::vector<double> factors, followed;
};

// The network on the host, phase by phase.
struct Unfolded {
  explicit Unfolded(const Network& network) : first_phase(network.classes.size()) {
    std::vector<int32_t> order(network.classes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int32_t job_class) { return network.classes[job_class].queue; });
    for (const int32_t number : order) {
      const JobClass& job_class = network.classes[number];
      first_phase[number] = size();
      phases.append_range(job_class.service);
      class_of.resize(phases.size(), number);
      queue_of.resize(phases.size(), job_class.queue);
      awaited.resize(phases.size(), job_class.awaited ? 1 : 0);
    }
    for (int32_t i = 0; i < size(); ++i) {
      leave_rates.push_back(phases[i].onward + phases[i].exit);
      entries.add(i, i, -leave_rates[i]);
    }
    for (int32_t i = 0; i < size(); ++i) entries.add(std::max(i - 1, 0), i, i > 0 ? phases[i - 1].onward : 0);
    leaving.assign(order.size(), 1);
    for (const Route& route : network.routes) add_route(network, route);
  }

  int32_t size() const { return static_cast<int32_t>(phases.size()); }

  void add_route(const Network& network, const Route& route) {
    if (route.from != kNone && !route.forks) leaving[route.from] -= route.probability;
    const int32_t number = route_of_branch.back() + 1;
    for (const Branch& branch : route.branches) {
      const auto branch_number = static_cast<int32_t>(affinities.size());
      affinities.push_back(branch.affinity);
      share_of_branch.push_back(branch.share + 1);
      route_of_branch.push_back(number);
      for (int32_t to = first_phase[branch.job_class]; to < size() && class_of[to] == branch.job_class;
           ++to) {
        const double factor = route.probability * phases[to].entry;
        if (factor == 0) continue;
        if (route.from == kNone) {
          arrivals.add(0, to, factor, branch_number);
          continue;
        }
        int32_t from = first_phase[route.from];
        for (const Phase& phase : network.classes[route.from].service) {
          if (phase.exit > kNegligibleRate)
            entries.add(from, to, phase.exit * factor, branch_number, route.forks);
          ++from;
        }
      }
    }
  }

  // The ends of each flow, as terms from the flow's number to a phase.
  Terms flow_ends() const {
    Terms ends;
    int32_t flows = 0;
    for (size_t i = 0; i < entries.factors.size(); ++i) {
      if (entries.factors[i] <= kNegligibleRate || entries.followed[i] == 0) continue;
      ends.add(flows, entries.sources[i], -1);
      ends.add(flows++, entries.targets[i], 1);
    }
    for (int32_t i = 0; i < size(); ++i) {
      if (phases[i].exit * leaving[class_of[i]] > kNegligibleRate) ends.add(flows++, i, -1);
    }
    return ends;
  }

  std::vector<Phase> phases;
  std::vector<int32_t> first_phase, class_of, queue_of;
  std::vector<double> awaited, leave_rates, leaving;
  Terms entries, arrivals;
  std::vector<int32_t> share_of_branch{0}, route_of_branch{0};
  std::vector<double> affinities{1};
};

}  // namespace

Settings Settings::of(std::span<const Setting> settings, Device device) {
  std::vector<double> rates, shares;
  for (const Setting& setting : settings) {
    rates.push_back(setting.rate);
    shares.append_range(setting.shares);
  }
  const TensorOptions options{DType::float64, device};
  return {Tensor::from(rates, {std::ssize(rates), 1}, options),
          Tensor::from(shares, {std::ssize(rates), std::ssize(settings.front().shares)}, options)};
}

StateSpace::StateSpace(const Network& network, Device device) {
  const Unfolded host(network);
  const int32_t size = host.size();
  const int64_t branches = std::ssize(host.affinities);
  class_of = {host.class_of, std::ssize(network.classes), device};
  queue_of = {host.queue_of, std::ssize(network.queues), device};
  leave_rates = row_of(host.leave_rates, device);
  awaited = row_of(host.awaited, device);

  share_of_branch = {host.share_of_branch, std::ssize(network.base.shares) + 1, device};
  route_of_branch = {host.route_of_branch, host.route_of_branch.back() + 1, device};
  affinities = row_of(host.affinities, device);

  sources = {host.entries.sources, size, device};
  targets = {host.entries.targets, size, device};
  branch_of_entry = {host.entries.branches, branches, device};
  entry_factors = row_of(host.entries.factors, device);
  followed = row_of(host.entries.followed, device);

  target_of_arrival = {host.arrivals.targets, size, device};
  branch_of_arrival = {host.arrivals.branches, branches, device};
  arrival_factors = row_of(host.arrivals.factors, device);

  const Terms ends = host.flow_ends();
  flow_of_end = {ends.sources, ends.sources.empty() ? 0 : ends.sources.back() + 1, device};
  phase_of_end = {ends.targets, size, device};
  sign_of_end = row_of(ends.factors, device);

  pattern.phases = size;
  for (size_t i = 2 * host.phases.size(); i < host.entries.sources.size(); ++i) {
    pattern.links.push_back({host.entries.sources[i], host.entries.targets[i]});
  }
  std::vector<FlowSolver::Term> terms;
  for (int32_t i = size; i < std::ssize(host.entries.factors); ++i) {
    if (host.entries.factors[i] != 0) terms.push_back({host.entries.targets[i], host.entries.sources[i], i});
  }
  downstream = {size, terms};
  for (FlowSolver::Term& term : terms) std::swap(term.row, term.column);
  upstream = {size, std::move(terms)};

  std::vector<double> inverses, exponents, is_shared;
  for (int32_t number = 0; number < std::ssize(network.queues); ++number) {
    const Queue& queue = network.queues[number];
    inverses.push_back(queue.is_delay() ? 0 : 1 / queue.processors);
    exponents.push_back(queue.smoothing);
    is_shared.push_back(queue.is_delay() ? 0 : 1);
    if (queue.is_delay()) continue;
    const auto own = std::ranges::equal_range(host.queue_of, number);
    pattern.queues.push_back({static_cast<int32_t>(own.begin() - host.queue_of.begin()),
                              static_cast<int32_t>(own.end() - host.queue_of.begin()), inverses.back(),
                              queue.smoothing});
  }
  inverse_processors = row_of(inverses, device);
  smoothing = row_of(exponents, device);
  shared = row_of(is_shared, device);
}

Tensor StateSpace::branch_probabilities(const Settings& settings) const {
  const Tensor ones = Tensor::full({settings.rows(), 1}, 1, settings.rate.options());
  const Tensor weights =
      pick_columns(concat({ones, settings.shares}, 1), share_of_branch) * affinities + kLeastWeight;
  return weights / pick_columns(sum_columns(weights, route_of_branch), route_of_branch);
}

Rates StateSpace::rates_at(const Settings& settings) const {
  const Tensor probabilities = branch_probabilities(settings);
  const Tensor arrivals = pick_columns(probabilities, branch_of_arrival) * arrival_factors * settings.rate;
  return {pick_columns(probabilities, branch_of_entry) * entry_factors,
          sum_columns(arrivals, target_of_arrival)};
}

Tensor StateSpace::processor_share(const Tensor& x) const {
  const Tensor load =
      maximum(queue_populations(x) * inverse_processors, Tensor::full({}, kLeastLoad, x.options()));
  return pick_columns(exp(softplus(log(load) * smoothing) * shared / -smoothing), queue_of);
}

Tensor StateSpace::apply_flows(const Tensor& values) const {
  return sum_columns(pick_columns(values, flow_of_end) * sign_of_end, phase_of_end);
}

}  // namespace tailgrad::fluid
