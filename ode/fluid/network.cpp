#include "ode/fluid/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tailgrad::fluid {

std::vector<int32_t> Network::replicas() const {
  std::vector<int32_t> found(base.shares.size(), kNone);
  for (int32_t queue = 0; queue < std::ssize(queues); ++queue) {
    if (queues[queue].share != kNone) found.at(queues[queue].share) = queue;
  }
  return found;
}

void Network::check() const {
  const auto within = [](int32_t index, int32_t lowest, const auto& list) {
    return index >= lowest && index < std::ssize(list);
  };
  const auto is_amount = [](double value) { return value >= 0 && std::isfinite(value); };
  const auto is_phase = [&](const Phase& phase) {
    return is_amount(phase.entry) && is_amount(phase.onward) && is_amount(phase.exit) &&
           phase.onward + phase.exit > 0;
  };
  const auto is_branch = [&](const Branch& branch) {
    return within(branch.job_class, 0, classes) && within(branch.share, kNone, base.shares) &&
           is_amount(branch.affinity);
  };
  require(base.rate > 0 && !classes.empty(), "the network has no traffic");
  for (const Queue& queue : queues) {
    require(is_amount(queue.processors) && queue.smoothing > 0 && within(queue.share, kNone, base.shares),
            "the queue {} is not valid", queue.name);
  }
  for (const auto& [name, queue, service, awaited] : classes) {
    require(within(queue, 0, queues) && !service.empty() && service.back().onward == 0 &&
                std::ranges::all_of(service, is_phase),
            "the class {} is not valid", name);
  }
  for (const Route& route : routes) {
    require(within(route.from, kNone, classes) && is_amount(route.probability) &&
                std::ranges::all_of(route.branches, is_branch),
            "a route of the network is not valid");
  }
  int64_t next = 0;
  for (const Group& group : groups) {
    require(group.first == next && group.size > 0, "the group {} is not valid", group.name);
    next += group.size;
  }
  require(next == std::ssize(base.shares) && std::ranges::count(replicas(), kNone) == 0,
          "the network's groups do not match its replicas");
}

int32_t replica_named(const Network& network, std::string_view name) {
  std::vector<std::string_view> names;
  for (const int32_t queue : network.replicas()) {
    if (network.queues[queue].name == name) return queue;
    names.push_back(network.queues[queue].name);
  }
  fail("the model has no replica '{}'. It has {:.400}", name,
       names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
}

// Follows the arrivals route by route until all have left.
std::vector<double> class_traffic(const Network& network, const Setting& setting) {
  constexpr int kLongestPath = 100'000;
  const auto weight_of = [&](const Branch& branch) {
    return branch.affinity * (branch.share == kNone ? 1 : setting.shares[branch.share]) + kLeastWeight;
  };
  std::vector<double> traffic(network.classes.size());
  std::vector<double> moving = traffic;
  for (int hop = 0; hop < kLongestPath; ++hop) {
    std::vector<double> next(traffic.size());
    for (const Route& route : network.routes) {
      const double jobs = route.probability * (route.from != kNone ? moving[route.from]
                                               : hop == 0          ? setting.rate
                                                                   : 0);
      if (jobs == 0) continue;
      double total = 0;
      for (const Branch& branch : route.branches) total += weight_of(branch);
      for (const Branch& branch : route.branches) next[branch.job_class] += jobs * weight_of(branch) / total;
    }
    moving = std::move(next);
    std::ranges::transform(traffic, moving, traffic.begin(), std::plus{});
    if (std::ranges::max(moving) <= 1e-12 * setting.rate) return traffic;
  }
  fail("the network has a loop that requests never leave");
}

std::vector<double> class_demand(const Network& network, const Setting& setting) {
  std::vector<double> demand = class_traffic(network, setting);
  for (size_t i = 0; i < demand.size(); ++i) demand[i] *= mean_of(network.classes[i].service);
  return demand;
}

}  // namespace tailgrad::fluid
