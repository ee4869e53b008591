#pragma once

#include <optional>

#include "ode/fluid/control/state.h"
#include "ode/fluid/control/window.h"
#include "ode/fluid/optimize.h"

namespace tailgrad::fluid {

struct Policy {
  // By a server's id or name, and under "" for all others. Without costs the percentile is minimised.
  std::map<std::string, double> costs, processors;
  Goal goal{.margin = 0.1, .floor = 0.05};  // Its rate and costs are not used.
  double longest_step = 0.15;               // Of any server's share.
  Solver solver = Solver::automatic;

  // Fails if a cost is missing, or if the floors leave nothing to balance.
  void check(std::span<const Server> servers) const;
};

struct Decision {
  enum class Action : uint8_t { hold, keep, move, revert };

  Action action = Action::hold;
  std::string reason;
  Weights weights;                   // For a move or a revert.
  std::optional<Outcome> predicted;  // For a move that the model chose.
};

// Learns from a window that was measured at the servers' weights, and chooses the next.
Decision decide(const Policy& policy, std::span<const Server> servers, Window window, ControlState& state);

}  // namespace tailgrad::fluid
