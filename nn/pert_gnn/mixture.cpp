#include "nn/pert_gnn/mixture.h"

#include <algorithm>
#include <map>

namespace tailgrad::pert {
namespace {

// The variants whose probability is at least an even share of what `count` places leave, and that share.
std::pair<Mixture, double> sure_variants(const Mixture& mixture, size_t count) {
  const auto& [variants, probabilities] = mixture;
  double left = 1;
  size_t sure = 0;
  while (sure + 1 < count && probabilities[sure] * static_cast<double>(count - sure) >= left) {
    left -= probabilities[sure++];
  }
  Mixture start;
  start.variants.reserve(count);
  start.probabilities.reserve(count);
  start.variants.append_range(std::span(variants).first(sure));
  start.probabilities.append_range(std::span(probabilities).first(sure));
  return {std::move(start), left / static_cast<double>(count - sure)};
}

// A sparse vector: the share of a tree's calls that each operation has, with those that overlap another call
// counted apart. A pooled embedding is close to linear in it.
using Profile = std::map<int32_t, double>;

Profile profile_of(const CallTree& tree) {
  Profile profile;
  for (const Call& call : tree) {
    profile[2 * call.operation + (call.returned > call.sent + 1 ? 1 : 0)] +=
        1 / static_cast<double>(tree.size());
  }
  return profile;
}

}  // namespace

int64_t node_count(GraphKind kind, const CallTree& tree) {
  return kind == GraphKind::kPert ? 4 * std::ssize(tree) - 2 : std::ssize(tree);
}

Mixture sample_mixture(const Mixture& mixture, size_t count, double phase) {
  const auto& [variants, probabilities] = mixture;
  if (variants.size() <= count) return mixture;
  auto [sample, share] = sure_variants(mixture, count);
  size_t place = sample.variants.size();
  double reached = probabilities[place];
  for (double point = phase * share; sample.variants.size() < count; point += share) {
    while (reached <= point && place + 1 < variants.size()) reached += probabilities[++place];
    sample.variants.push_back(variants[place]);
    sample.probabilities.push_back(share);
  }
  return std::move(sample);
}

// Herding: each choice is the variant that brings the sum of the chosen profiles closest to its goal.
Mixture representative_subset(const Mixture& mixture, std::span<const CallTree> trees, size_t count) {
  if (mixture.variants.size() <= count) return mixture;
  auto [subset, share] = sure_variants(mixture, count);
  const size_t sure = subset.variants.size();
  std::vector<std::vector<std::pair<int32_t, double>>> profiles;
  std::vector<double> mean;
  for (size_t place = sure; place < mixture.variants.size(); ++place) {
    const Profile profile = profile_of(trees[mixture.variants[place]]);
    mean.resize(std::max<size_t>(mean.size(), profile.rbegin()->first + 1));
    const double weight = mixture.probabilities[place] / (share * static_cast<double>(count - sure));
    for (const auto& [column, value] : profile) mean[column] += weight * value;
    profiles.emplace_back(profile.begin(), profile.end());
  }
  std::vector<double> owed(mean.size());
  std::vector<double> distances(profiles.size());
  while (subset.variants.size() < count) {
    std::ranges::transform(owed, mean, owed.begin(), std::plus{});
    std::ranges::transform(profiles, distances.begin(), [&](const auto& profile) {
      double distance = 0;  // Squared, less a constant.
      for (const auto& [column, value] : profile) distance += value * (value - 2 * owed[column]);
      return distance;
    });
    const auto closest = std::ranges::min_element(distances) - distances.begin();
    for (const auto& [column, value] : profiles[closest]) owed[column] -= value;
    subset.variants.push_back(mixture.variants[sure + closest]);
    subset.probabilities.push_back(share);
  }
  return subset;
}

size_t affordable_variants(GraphKind kind, const Mixture& mixture, std::span<const CallTree> trees,
                           int64_t exact_nodes, int64_t nodes) {
  int64_t total = 0;
  double mean = 0;
  for (size_t place = 0; place < mixture.variants.size(); ++place) {
    const int64_t size = node_count(kind, trees[mixture.variants[place]]);
    total += size;
    mean += mixture.probabilities[place] * static_cast<double>(size);
  }
  if (total <= std::max(exact_nodes, nodes)) return mixture.variants.size();
  return std::max<size_t>(static_cast<size_t>(static_cast<double>(nodes) / mean), 2);
}

}  // namespace tailgrad::pert
