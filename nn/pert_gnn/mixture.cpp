#include "nn/pert_gnn/mixture.h"

#include <algorithm>
#include <numeric>

namespace tailgrad::pert {

int64_t node_count(GraphKind kind, const CallTree& tree) {
  return kind == GraphKind::kPert ? 4 * std::ssize(tree) - 2 : std::ssize(tree);
}

Mixture sample_mixture(const Mixture& mixture, size_t count, double phase) {
  const auto& [variants, probabilities] = mixture;
  if (variants.size() <= count) return mixture;
  Mixture sample;
  const auto take = [&](size_t place, double weight) {
    sample.variants.push_back(variants[place]);
    sample.probabilities.push_back(weight);
  };
  double left = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  size_t place = 0;
  for (; place + 1 < count && probabilities[place] * static_cast<double>(count - place) >= left; ++place) {
    take(place, probabilities[place]);
    left -= probabilities[place];
  }
  const size_t draws = count - place;
  const double interval = left / static_cast<double>(draws);
  double reached = probabilities[place];
  for (size_t draw = 0; draw < draws; ++draw) {
    const double point = (static_cast<double>(draw) + phase) * interval;
    while (reached <= point && place + 1 < variants.size()) reached += probabilities[++place];
    take(place, interval);
  }
  return sample;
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
