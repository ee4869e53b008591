#pragma once

#include <ranges>

#include "base/random.h"
#include "graph/simulator/simulator.h"
#include "graph/times.h"

namespace tailgrad {

inline constexpr double kWorkSpread = 0.45;  // Of the logarithm.
inline constexpr double kNetworkS = 150e-6;
inline constexpr double kSendGapS = 20e-6;  // Between parallel calls.

inline int64_t to_micros(double seconds) { return std::llround(seconds * kMicrosPerSecond); }

// Log-normal, with the mean 1.
inline double luck(Random& random, double spread) {
  return std::exp(spread * (random.normal() - spread / 2));
}

inline bool happens(Random& random, double probability) {
  return probability >= 1 || (probability > 0 && random.uniform() < probability);
}

// A scenario with its names turned into numbers, as both engines run it. It points into the scenario.
class CallPlan {
 public:
  struct Call {
    const Scenario::Step* step;
    int32_t service;
    int32_t cache;   // The service of `on_miss`, or -1.
    double slice_s;  // The mean work before, between or after its stages.
    std::vector<std::vector<Call>> stages;
  };

  // A replica, or a service that has none.
  struct Server {
    int32_t service;
    const Scenario::Replica* replica = nullptr;
    double share = 1;  // Of the service's calls.
    double slowness = 1;
  };

  struct Route {
    int32_t server = 0;
    double request_s = kNetworkS;
    double reply_s = kNetworkS;
  };

  explicit CallPlan(const Scenario& planned);

  auto servers_of(size_t service) const {
    return std::views::iota(first_server_[service], first_server_[service + 1]);
  }
  double total_cores(size_t service) const {
    return scenario.services[service].cores * static_cast<double>(servers_of(service).size());
  }

  size_t draw_api(Random& random) const;
  Route draw_route(const Call& call, Random& random) const {
    const int32_t first = first_server_[call.service];
    return servers[first].replica == nullptr ? Route{first} : draw_replica(first, random);
  }

  // Without its times.
  SimulatedSpan span(const Call& call, const Route& route, int32_t parent) const {
    return {call.step,
            parent,
            0,
            0,
            servers[route.server].replica,
            to_micros(route.request_s),
            to_micros(route.reply_s)};
  }

  const Scenario& scenario;
  std::vector<Call> apis;
  std::vector<double> api_shares;  // They add up to 1.
  std::vector<Server> servers;
  std::vector<double> calls_per_request;  // By service, while there are no faults.

 private:
  Route draw_replica(int32_t first, Random& random) const;

  std::vector<int32_t> first_server_;
};

}  // namespace tailgrad
