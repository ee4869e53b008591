#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tailgrad {

inline constexpr double kFewestCores = 0.01;
inline constexpr double kMostCores = 1024;
inline constexpr double kLongestRunS = 366 * 86'400;

// An application and its load.
struct Scenario {
  // A version of a service behind its load balancer. Callers record a client span for each call to one.
  struct Replica {
    std::string version;
    double slowness = 1;    // Multiplies the work.
    double network_ms = 0;  // Each way.
    double weight = 1;
  };

  // A spell of trouble. It comes once at `at_s`, or at random if `every_s` is set: then it lasts 0.5 to 1.5
  // times `duration_s` and has 0.4 to 1 times the effects.
  struct Fault {
    double duration_s = 0;
    double every_s = 0;  // The mean time between starts.
    double at_s = 0;
    double background_cores = 0;
    double slowness = 1;
    double errors = 0;      // The share of calls that fail.
    double cache_loss = 0;  // The share of the cache that is lost.
  };

  struct Service {
    std::string name;
    double cores = 1;
    double memory_mib = 256;
    double leak_kib = 0;  // Garbage left by each call. Work slows as the heap fills, until it is collected.
    double background_cores = 0;    // Other work, which follows the rhythm.
    double contention = 0;          // Work takes this share longer when it finds every core busy.
    std::vector<Replica> replicas;  // Each has the service's cores and memory.
    double hit_rate = 0;            // Of a cache.
    std::vector<Fault> faults;
    bool monitored = true;  // It has metrics.
  };

  struct Step {
    std::string service;
    std::string operation;
    double work_ms = 0;  // Mean processor time, spread before, between and after its stages.
    // Stages run one after another, and the calls of one stage in parallel.
    std::vector<std::vector<Step>> stages;
    double probability = 1;
    bool detached = false;
    std::string on_miss;    // If set, the call is made only when this cache misses.
    double timeout_ms = 0;  // If set, the caller waits no longer for an attempt. The callee works on.
    int retries = 0;        // After an error or a timeout.
  };

  struct Api {
    double share = 1;  // Relative to the others'.
    Step root;
  };

  // Weights by replica, such as backend-v1, for one of several recordings.
  struct Setting {
    std::string name;
    std::map<std::string, double> weights;
  };

  enum class Engine : uint8_t {
    kEvents,   // Every request, event by event.
    kSampled,  // Only the traced requests, in queues that are at their steady state.
  };

  std::vector<Service> services;
  std::vector<Api> apis;
  int64_t start_us = 0;
  double duration_s = 0;
  double requests_per_s = 0;   // The mean.
  std::vector<double> rhythm;  // The relative load at even steps through a period. Empty: steady.
  double load_period_s = 86'400;
  double scrape_interval_s = 15;
  int64_t default_traces = 6000;
  double load_drift = 0.12;  // The deviation of the load's slow random part.
  std::vector<Setting> settings;
  double load_drift_s = 180;  // How long the drift remembers.
  Engine engine = Engine::kEvents;
};

// The scenario with these weights, by replica. The others keep theirs.
Scenario with_weights(Scenario scenario, const std::map<std::string, double>& weights);

// The scenario with `factor` times the cores for this service.
Scenario with_capacity(Scenario scenario, std::string_view service, double factor);

inline constexpr std::string_view kBuiltInScenarios[] = {"social-network", "alibaba", "small-social-network",
                                                         "face-detect", "shop"};

// Fails, listing the known names, on any other.
Scenario built_in_scenario(std::string_view name);

}  // namespace tailgrad
