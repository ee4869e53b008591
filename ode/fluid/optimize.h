#pragma once

#include <optional>

#include "ode/fluid/model.h"

namespace tailgrad::fluid {

struct Goal {
  double rate = 0;
  std::vector<double> costs;  // C of Eq. 9, by queue. Without them the percentile is minimised.
  double level = 0.95;
  double limit = HUGE_VAL;  // In seconds.
  double margin = 0;        // Keep this share of the limit free, if possible, for the model's error.
  double floor = 0;         // The least share of each replica.
};

// What the model says of some shares.
struct Outcome {
  std::vector<double> shares;
  double cost = 0;
  double percentile = 0;
};

struct Optimum {
  std::vector<int> weights;   // For a load balancer.
  Outcome outcome;            // Of those whole numbers.
  bool feasible = true;       // If not, they give the lowest percentile there is.
  std::vector<Outcome> path;  // The steps of the descent.
};

// Eq. 9: the cheapest weights that keep the limit, by descent through the solver. It fails with Overload if
// no weights can carry the rate.
Optimum optimize(const Model& model, const Goal& goal);

// Nothing if the shares overload a queue.
std::optional<Outcome> outcome_of(const Model& model, const Goal& goal, const std::vector<double>& shares);

}  // namespace tailgrad::fluid
