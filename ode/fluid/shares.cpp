#include "ode/fluid/shares.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tailgrad::fluid {

std::vector<double> normalised(std::span<const Group> groups, std::vector<double> weights) {
  for (const Group& group : groups) {
    const std::span own = std::span(weights).subspan(group.first, group.size);
    const double total = std::ranges::fold_left(own, 0.0, std::plus());
    require(total > 0, "all weights of {} are zero", group.name);
    for (double& weight : own) weight /= total;
  }
  return weights;
}

Setting with_share(std::span<const Group> groups, Setting setting, int32_t share, double value) {
  for (double& other : setting.shares) other += kLeastWeight;
  setting.shares[share] = 0;
  setting.shares = normalised(groups, std::move(setting.shares));
  const Group& group =
      *std::ranges::find_if(groups, [&](const Group& one) { return share < one.first + one.size; });
  for (double& other : std::span(setting.shares).subspan(group.first, group.size)) other *= 1 - value;
  setting.shares[share] = value;
  return setting;
}

std::vector<double> projected(std::span<const Group> groups, std::vector<double> shares, double floor) {
  for (const Group& group : groups) {
    const std::span own = std::span(shares).subspan(group.first, group.size);
    for (double& share : own) share -= floor;
    std::vector<double> sorted(own.begin(), own.end());
    std::ranges::sort(sorted, std::greater{});
    double excess = group.size * floor - 1;
    double cut = 0;
    for (int32_t kept = 1; kept <= group.size; ++kept) {
      excess += sorted[kept - 1];
      if (sorted[kept - 1] >= excess / kept) cut = excess / kept;
    }
    for (double& share : own) share = std::max(share - cut, 0.0) + floor;
  }
  return shares;
}

// By largest remainders.
std::vector<int> whole_weights(std::span<const Group> groups, std::span<const double> shares, double floor) {
  constexpr int kLargestSmallGroup = 10;
  std::vector<int> weights(shares.size());
  for (const Group& group : groups) {
    const std::span own = shares.subspan(group.first, group.size);
    const int total =
        group.size <= kLargestSmallGroup ? 100 : static_cast<int>(kHighestWeight / std::ranges::max(own));
    std::vector<double> remainders;
    int given = 0;
    for (int32_t i = 0; i < group.size; ++i) {
      given += weights[group.first + i] = static_cast<int>(own[i] * total);
      remainders.push_back(own[i] * total - weights[group.first + i]);
    }
    for (; given < total; ++given) {
      const auto largest = std::ranges::max_element(remainders);
      *largest = -1;
      ++weights[group.first + (largest - remainders.begin())];
    }
    const std::span whole = std::span(weights).subspan(group.first, group.size);
    const int least = std::min(static_cast<int>(std::ceil(floor * total - 1e-9)), total / group.size);
    for (int& weight : whole) {
      for (; weight < least; ++weight) --*std::ranges::max_element(whole);
    }
  }
  return weights;
}

}  // namespace tailgrad::fluid
