#pragma once

#include "ode/fluid/network.h"

// The shares of a load balancer's replicas, and the weights that give them.
namespace tailgrad::fluid {

inline constexpr int kHighestWeight = 255;  // HAProxy takes up to 256.

// Scales each group's weights to sum to 1.
std::vector<double> normalised(std::span<const Group> groups, std::vector<double> weights);

// The setting with one share changed, and the others of its group scaled to make up for it.
Setting with_share(std::span<const Group> groups, Setting setting, int32_t share, double value);

// The nearest shares that are at least `floor` and sum to 1 in each group.
std::vector<double> projected(std::span<const Group> groups, std::vector<double> shares, double floor);

// Whole weights in about these proportions. A group's sum to 100, unless it is too large for that.
std::vector<int> whole_weights(std::span<const Group> groups, std::span<const double> shares,
                               double floor = 0);

}  // namespace tailgrad::fluid
