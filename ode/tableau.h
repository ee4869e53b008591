#pragma once

#include <array>

// Dormand and Prince's pair of orders 5 and 4.
namespace tailgrad::dormand_prince {

inline constexpr int kStages = 7;
using Weights = std::array<double, kStages>;

inline constexpr Weights kNodes{0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};

// Row i weighs the earlier slopes for stage i. The last stage is taken at the solution itself, so its slope
// is also the next step's first.
inline constexpr std::array<Weights, kStages> kStageWeights{{
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
}};

// The solution of order 5 less that of order 4.
inline constexpr Weights kErrorWeights{71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                       -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// For the state at the share `s` of a step, to order 4: Hermite's cubic, and a quartic that is flat at both
// ends.
constexpr Weights dense_weights(double s) {
  constexpr Weights kQuartic{-12715105075.0 / 11282082432,  0,
                             87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                             701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                             69997945.0 / 29380423};
  Weights weights{};
  for (int i = 0; i < kStages; ++i) {
    weights[i] = s * s * ((3 - 2 * s) * kStageWeights.back()[i] + (s - 1) * (s - 1) * kQuartic[i]);
  }
  weights.front() += s * (s - 1) * (s - 1);
  weights.back() += s * s * (s - 1);
  return weights;
}

}  // namespace tailgrad::dormand_prince
