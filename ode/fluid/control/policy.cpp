#include "ode/fluid/control/policy.h"

#include <algorithm>
#include <ranges>

#include "ode/fluid/extract.h"
#include "ode/fluid/shares.h"

namespace tailgrad::fluid {
namespace {

using Action = Decision::Action;

constexpr size_t kMostWindows = 6;
constexpr double kMostDrift = 1.5;       // A factor on a server's population.
constexpr double kLeastCompared = 50;    // Requests, below which noise could pass for such a drift.
constexpr double kBusiestSteady = 0.95;  // Beyond this utilisation, a queue does not settle within a window.
constexpr double kBiasMemory = 0.5;
constexpr double kLeastReach = 0.25;
constexpr double kLeastGain = 0.01;  // Of the cost or the percentile, for which the weights are moved.

std::optional<double> amount_for(const Server& server, const std::map<std::string, double>& amounts) {
  for (const std::string& name : {server.id(), server.name, std::string()}) {
    if (amounts.contains(name)) return amounts.at(name);
  }
  return std::nullopt;
}

std::vector<Group> groups_of(std::span<const Server> servers) {
  std::vector<Group> groups;
  for (int32_t i = 0; i < std::ssize(servers); ++i) {
    if (groups.empty() || groups.back().name != servers[i].backend) groups.push_back({servers[i].backend, i});
    ++groups.back().size;
  }
  return groups;
}

// Measured over predicted percentiles: what the model misses in the windows, it is taken to miss nearby. Each
// window counts `memory` times as much as the one after it.
double bias_of(const Model& model, Goal goal, std::span<const Recording> windows,
               const Extraction& extraction, double memory) {
  double sum = 0;
  double total = 0;
  double weight = 1;
  for (size_t i = windows.size(); i-- > 0 && weight > 0;) {
    const Setting& setting = extraction.measurements[i].setting;
    goal.rate = setting.rate;
    if (const auto predicted = outcome_of(model, goal, setting.shares)) {
      sum += weight * std::log(percentile_of(windows[i].requests, goal.level) / predicted->percentile);
      total += weight;
    }
    weight *= memory;
  }
  return total > 0 ? std::exp(sum / total) : 1;
}

// Shares are in the servers' order here, and in the network's own inside the model.
class Planner {
 public:
  Planner(const Policy& policy, std::span<const Server> servers)
      : policy_(policy), servers_(servers), groups_(groups_of(servers)), shares_(shares_of(servers)) {}

  bool is_below_floor() const { return std::ranges::min(shares_) < policy_.goal.floor - 1e-9; }

  Weights whole(std::vector<double> shares) const {
    const double floor = policy_.goal.floor;
    const std::vector<int> rounded =
        whole_weights(groups_, projected(groups_, std::move(shares), floor), floor);
    Weights weights;
    for (size_t i = 0; i < servers_.size(); ++i) weights[servers_[i].id()] = rounded[i];
    return weights;
  }
  Weights at_floor() const { return whole(shares_); }

  Decision plan(double measured, ControlState& state) const {
    const Extraction extraction = extract_consistent(state.windows);
    const Network& network = extraction.network;
    const bool breaks = measured > policy_.goal.limit;
    const auto model = plain_model(network);
    Goal goal = policy_.goal;
    // Near capacity a small error in the load is a large one in latency, so the margin is on both.
    goal.rate = network.base.rate * (1 + goal.margin);
    goal.costs.assign(policy_.costs.empty() ? 0 : network.queues.size(), 0);
    std::vector<int32_t> share_of_server;
    for (const Server& server : servers_) {
      const int32_t queue = replica_named(network, server.id());
      share_of_server.push_back(network.queues[queue].share);
      if (!goal.costs.empty()) goal.costs[queue] = amount_for(server, policy_.costs).value();
    }
    const auto outcome_at = [&](std::span<const double> shares) {
      std::vector<double> own(shares.size());
      for (size_t i = 0; i < shares.size(); ++i) own[share_of_server[i]] = shares[i];
      return outcome_of(*model, goal, own);
    };

    const double bias = bias_of(*model, goal, state.windows, extraction, breaks ? 0 : kBiasMemory);
    goal.limit /= bias;
    const Optimum optimum = [&] {
      try {
        return optimize(*model, goal);
      } catch (const Overload&) {  // There is no room for it.
        goal.rate = network.base.rate;
        return optimize(*model, goal);
      }
    }();

    std::vector<double> target;
    for (const int32_t share : share_of_server) target.push_back(optimum.outcome.shares[share]);
    std::vector<Server> moved(servers_.begin(), servers_.end());
    Decision decision{Action::move, "", whole(towards(target, state.reach * policy_.longest_step))};
    for (Server& server : moved) server.weight = decision.weights[server.id()];
    const auto here = outcome_at(shares_);
    const auto there = outcome_at(shares_of(moved));
    const double aim = goal.limit * (1 - goal.margin);
    const bool saves = !goal.costs.empty() && here && here->percentile <= aim;
    const bool gains = !here || (there && (saves ? there->cost < here->cost * (1 - kLeastGain)
                                                 : there->percentile < here->percentile * (1 - kLeastGain)));
    if (!gains)
      return {Action::keep,
              optimum.feasible ? "no step gains 1%" : "no weights are expected to keep the limit"};
    decision.reason = saves ? "for a lower cost" : "for a lower latency";
    goal.rate = network.base.rate;
    decision.predicted = outcome_at(shares_of(moved));
    if (decision.predicted) decision.predicted->percentile *= bias;
    return decision;
  }

 private:
  std::vector<double> towards(std::vector<double> target, double longest) const {
    double distance = longest;
    for (size_t i = 0; i < target.size(); ++i)
      distance = std::max(distance, std::abs(target[i] - shares_[i]));
    for (size_t i = 0; i < target.size(); ++i)
      target[i] = std::lerp(shares_[i], target[i], longest / distance);
    return target;
  }

  // A network fitted to a few noisy windows at nearly the same weights has led steps into overload.
  std::unique_ptr<Model> plain_model(const Network& network) const {
    auto model = std::make_unique<Model>(network, Variant::fluid, 0, Device::cpu);
    model->solver = policy_.solver;
    return model;
  }

  Extraction extract_all(std::span<const Recording> windows) const {
    ExtractSettings settings{.base = windows.size() - 1};
    for (const Group& group : groups_) {
      auto& ids = settings.groups.emplace_back();
      for (const Server& server : servers_.subspan(group.first, group.size)) {
        ids.push_back(server.id());
        if (const auto count = amount_for(server, policy_.processors))
          settings.processors[server.id()] = *count;
      }
    }
    if (policy_.processors.contains("")) settings.processors[""] = policy_.processors.at("");
    return extract(windows, settings);
  }

  // Whether the plain model of the newest window comes near an older one.
  static bool explains(const Model& model, const Measurement& old) try {
    if (std::ranges::max(model.ude.utilisations(old.setting)) > kBusiestSteady) return false;
    const Prediction predicted = model.predict(old.setting, {});
    return std::ranges::all_of(model.network().replicas(), [&](int32_t queue) {
      const double requests =
          static_cast<double>(old.requests) * old.setting.shares[model.network().queues[queue].share];
      return requests < kLeastCompared ||
             std::abs(std::log(predicted.queues[queue] / old.queues[queue])) < std::log(kMostDrift);
    });
  } catch (const Overload&) {
    return false;
  }

  // Forgets the windows from before the application changed, and those in which it was overloaded.
  Extraction extract_consistent(std::vector<Recording>& windows) const {
    try {
      Extraction all = extract_all(windows);
      const auto plain = plain_model(all.network);
      const bool is_steady = explains(*plain, all.measurements.back());
      for (size_t i = windows.size() - 1; i-- > 0;) {
        if (!is_steady || !explains(*plain, all.measurements[i]))
          windows.erase(windows.begin() + static_cast<ptrdiff_t>(i));
      }
      if (windows.size() == all.measurements.size()) return all;
    } catch (const Error&) {
      windows.erase(windows.begin(), windows.end() - 1);
    }
    return extract_all(windows);
  }

  const Policy& policy_;
  std::span<const Server> servers_;
  std::vector<Group> groups_;
  std::vector<double> shares_;
};

}  // namespace

void Policy::check(std::span<const Server> servers) const {
  for (const Server& server : servers) {
    require(costs.empty() || amount_for(server, costs),
            "--cost lacks {}: name every server, or add a bare number", server.id());
  }
  for (const Group& group : groups_of(servers)) {
    require(group.size * goal.floor < 1,
            "the {} servers of {} cannot each have {} of its traffic: lower --floor", group.size, group.name,
            goal.floor);
  }
}

Decision decide(const Policy& policy, std::span<const Server> servers, Window window, ControlState& state) {
  const Goal& goal = policy.goal;
  const Weights weights = weights_of(servers);
  if (const auto ids = std::views::keys(weights); !std::ranges::equal(ids, state.servers))
    state = {state.steps, state.backends, {ids.begin(), ids.end()}};
  ControlState::Good& good = state.last_good;
  if (good.level != goal.level || good.percentile > goal.limit ||
      !std::ranges::equal(std::views::keys(good.weights), state.servers))
    good = {};

  if (window.failures.empty() && window.mismatch.empty()) {
    state.windows.push_back(std::move(window.recording));
    if (state.windows.size() > kMostWindows) state.windows.erase(state.windows.begin());
  }
  const Planner planner(policy, servers);
  if (window.percentile > goal.limit || !window.failures.empty()) {
    std::vector<Server> earlier(servers.begin(), servers.end());
    for (Server& server : earlier)
      server.weight = good.weights.empty() ? server.weight : good.weights[server.id()];
    const Planner back(policy, earlier);
    Weights restored = back.is_below_floor() ? back.at_floor() : good.weights;
    if (!good.weights.empty() && restored != weights) {
      state.reach = std::max(state.reach / 2, kLeastReach);
      return {Action::revert, window.failures.empty() ? "the limit is broken" : window.failures,
              std::move(restored)};
    }
    good = {};  // They were good, so the application has changed.
    state.reach = 1;
  } else {
    if (good.weights != weights) state.reach = std::min(2 * state.reach, 1.0);
    good = {weights, goal.level, window.percentile};
  }
  if (!window.failures.empty()) return {Action::hold, window.failures};
  if (planner.is_below_floor()) return {Action::move, "a server is below the floor", planner.at_floor()};
  if (!window.mismatch.empty()) return {Action::hold, window.mismatch};
  return planner.plan(window.percentile, state);
}

}  // namespace tailgrad::fluid
