#include "graph/simulator/scenario.h"

#include <algorithm>

#include "base/error.h"

namespace tailgrad {

Scenario with_weights(Scenario scenario, const std::map<std::string, double>& weights) {
  size_t found = 0;
  for (Scenario::Service& service : scenario.services) {
    for (Scenario::Replica& replica : service.replicas) {
      const auto weight = weights.find(service.name + '-' + replica.version);
      if (weight == weights.end()) continue;
      replica.weight = weight->second;
      ++found;
    }
  }
  require(found == weights.size(), "a weight is for none of the scenario's replicas");
  return scenario;
}

Scenario with_capacity(Scenario scenario, std::string_view service, double factor) {
  const auto found = std::ranges::find(scenario.services, service, &Scenario::Service::name);
  require(found != scenario.services.end(), "the scenario has no service '{}'", service);
  found->cores *= factor;
  require(found->cores >= kFewestCores && found->cores <= kMostCores,
          "'{}' would have {} cores, and may have from {} to {}", service, found->cores, kFewestCores,
          kMostCores);
  return scenario;
}

}  // namespace tailgrad
