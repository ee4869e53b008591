#pragma once

#include <chrono>

#include "ode/fluid/control/policy.h"

namespace tailgrad::fluid {

struct ControlSettings {
  std::vector<std::string> logs;
  ReadSettings reading;
  std::string socket;
  std::vector<std::string> backends;
  std::filesystem::path state;
  std::chrono::microseconds settle{}, interval{};
  bool apply = false;
  Policy policy;
};

struct ControlStep {
  int64_t number = 0;
  int64_t time_us = 0;
  Weights weights;  // Under which it measured. Empty if HAProxy did not say.
  int64_t requests = 0;
  double rate = 0;
  double percentile = 0;
  Decision decision;
  bool applied = false;
};

// It may be killed at any moment: the state is saved whole, and before the weights change.
class Controller {
 public:
  // Fails on whatever is wrong already, so that a mistake is not taken for an outage.
  explicit Controller(ControlSettings settings);

  // Waits for the queues to settle, watches for an interval, and decides. Trouble with the logs, the socket
  // or the model is a decision to hold. It fails only if the state cannot be saved.
  ControlStep step();

  // Those of the backends that have two or more.
  std::vector<Server> balanced_servers() const;

 private:
  Window watch(std::vector<Server>& servers) const;
  void apply(std::span<const Server> servers, const Weights& weights) const;

  ControlSettings settings_;
  Haproxy haproxy_;
  StateFile file_;
  ControlState state_;
};

}  // namespace tailgrad::fluid
