#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tailgrad {

// An application and its load.
struct Scenario {
  struct Service {
    std::string name;
    double cores = 1;
    double memory_mib = 256;
    double leak_kib = 0;  // Garbage left by each call. Work slows as the heap fills, until it is collected.
    double background_cores = 0;  // The most that its spells of other work, such as compaction, take.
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

  std::vector<Service> services;
  std::vector<Api> apis;
  int64_t start_us = 0;
  double duration_s = 0;
  double requests_per_s = 0;  // The mean.
  double load_swing = 0;      // Peaks lie this share above the mean.
  double load_period_s = 0;
  double scrape_interval_s = 0;
  int64_t default_traces = 0;
};

// Fails, listing the known names, on any other.
Scenario built_in_scenario(std::string_view name);

}  // namespace tailgrad
