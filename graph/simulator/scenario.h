#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tailgrad {

// An application and its load.
struct Scenario {
  // A version of a service behind its load balancer. Callers record a client span for each call to one.
  struct Replica {
    std::string version;
    double slowness = 1;    // Multiplies the work.
    double network_ms = 0;  // Each way.
    double weight = 1;
  };

  struct Service {
    std::string name;
    double cores = 1;
    double memory_mib = 256;
    double leak_kib = 0;  // Garbage left by each call. Work slows as the heap fills, until it is collected.
    double background_cores = 0;    // The most that its spells of other work, such as compaction, take.
    double contention = 0;          // Work takes this share longer when it finds every core busy.
    std::vector<Replica> replicas;  // Each has the service's cores and memory.
  };

  struct Step {
    std::string service;
    std::string operation;
    double work_ms = 0;  // Mean processor time, spread before, between and after its stages.
    // Stages run one after another, and the calls of one stage in parallel.
    std::vector<std::vector<Step>> stages;
    double probability = 1;
    bool detached = false;
  };

  struct Api {
    double share;
    Step root;
  };

  // Weights by replica, such as backend-v1, for one of several recordings.
  struct Setting {
    std::string name;
    std::map<std::string, double> weights;
  };

  std::vector<Service> services;
  std::vector<Api> apis;
  int64_t start_us = 0;
  double duration_s = 0;
  double requests_per_s = 0;  // The mean.
  double load_swing = 0;      // Peaks lie this share above the mean.
  double load_period_s = 0;
  double scrape_interval_s = 0;
  int64_t default_traces = 0;
  double load_drift = 0.12;  // The deviation of the load's slow random part.
  std::vector<Setting> settings;
};

// The scenario with these weights, by replica. The others keep theirs.
Scenario with_weights(Scenario scenario, const std::map<std::string, double>& weights);

// Fails, listing the known names, on any other.
Scenario built_in_scenario(std::string_view name);

}  // namespace tailgrad
