#include "graph/simulator/call_plan.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace tailgrad {
namespace {

constexpr double kNetworkSpread = 0.2;

template <class Items, class Member>
double total_of(const Items& items, Member member) {
  return std::ranges::fold_left(items | std::views::transform(member), 0.0, std::plus());
}

}  // namespace

CallPlan::CallPlan(const Scenario& planned) : scenario(planned), calls_per_request(planned.services.size()) {
  std::unordered_map<std::string_view, int32_t> numbers;
  for (int32_t number = 0; const Scenario::Service& service : scenario.services) {
    numbers[service.name] = number;
    first_server_.push_back(static_cast<int32_t>(servers.size()));
    if (service.replicas.empty()) servers.push_back({number});
    const double total = total_of(service.replicas, &Scenario::Replica::weight);
    for (const Scenario::Replica& replica : service.replicas) {
      require(total > 0, "every replica of '{}' has the weight 0", service.name);
      servers.push_back({number, &replica, replica.weight / total, replica.slowness});
    }
    ++number;
  }
  first_server_.push_back(static_cast<int32_t>(servers.size()));

  const auto number_of = [&](const std::string& name) {
    const auto found = numbers.find(name);
    require(found != numbers.end(), "the scenario calls '{}', which is not one of its services", name);
    return found->second;
  };
  const auto plan = [&](this const auto& self, const Scenario::Step& step, double calls) -> Call {
    Call call{&step, number_of(step.service), step.on_miss.empty() ? -1 : number_of(step.on_miss),
              step.work_ms / 1000 / static_cast<double>(step.stages.size() + 1)};
    calls *= step.probability * (call.cache < 0 ? 1 : 1 - planned.services[call.cache].hit_rate);
    calls_per_request[call.service] += calls;
    for (const auto& stage : step.stages) {
      call.stages.emplace_back();
      for (const Scenario::Step& callee : stage) call.stages.back().push_back(self(callee, calls));
    }
    return call;
  };
  const double total = total_of(scenario.apis, &Scenario::Api::share);
  require(total > 0, "the scenario has no API with a share of the requests");
  for (const Scenario::Api& api : scenario.apis) {
    api_shares.push_back(api.share / total);
    apis.push_back(plan(api.root, api_shares.back()));
  }
}

size_t CallPlan::draw_api(Random& random) const {
  size_t api = 0;
  for (double draw = random.uniform(); draw >= api_shares[api] && api + 1 < apis.size(); ++api)
    draw -= api_shares[api];
  return api;
}

// Weighted random load balancing.
CallPlan::Route CallPlan::draw_replica(int32_t first, Random& random) const {
  Route route{first};
  const int32_t last = servers_of(servers[first].service).back();
  for (double draw = random.uniform(); draw >= servers[route.server].share && route.server < last;
       ++route.server)
    draw -= servers[route.server].share;
  const double mean_s = servers[route.server].replica->network_ms / 1000;
  route.request_s += mean_s * luck(random, kNetworkSpread);
  route.reply_s += mean_s * luck(random, kNetworkSpread);
  return route;
}

}  // namespace tailgrad
