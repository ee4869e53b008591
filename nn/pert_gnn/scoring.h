#pragma once

#include "nn/pert_gnn/schema.h"
#include "nn/pert_gnn/timeline.h"

// Predictions are in milliseconds, with a row for each of a timeline's questions and a column a quantile.
namespace tailgrad::pert {

struct Score {
  double level = 0;
  double pinball_ms = 0;  // The mean of Eq. 11.
  double coverage = 0;    // The share of requests that were no slower than predicted.
  double mae_ms = 0;
  double mape = 0;  // A fraction, over the requests that took any time.
};

// Eq. 11.
constexpr double pinball_loss(double prediction, double actual, double level) {
  return actual > prediction ? level * (actual - prediction) : (1 - level) * (prediction - actual);
}

// One a quantile.
std::vector<Score> score(const Timeline& timeline, std::span<const double> predictions,
                         std::span<const double> levels, Range range);

// Each API's quantiles in training.
std::vector<double> constant_baseline(const Timeline& timeline, const Schema& schema);

// Each quantile of the API's last so many finished requests, or the constant until it has a few.
std::vector<double> rolling_baseline(const Timeline& timeline, const Schema& schema,
                                     std::span<const double> levels, std::span<const int> windows);

// For each quantile, whichever of 20, 100 and 500 requests scores best on `range`.
std::vector<int> best_rolling_windows(const Timeline& timeline, const Schema& schema,
                                      std::span<const double> levels, Range range);

}  // namespace tailgrad::pert
