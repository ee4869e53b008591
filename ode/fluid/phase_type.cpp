#include "ode/fluid/phase_type.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace tailgrad::fluid {
namespace {

constexpr size_t kBins = 128;
constexpr int kMostIterations = 200;
constexpr double kShortestMeanS = 1e-6;
// Of the mean. A clock that rounds gives zeros, on which a branch would collapse.
constexpr double kShortestSample = 0.05;

struct Bin {
  double weight;
  double value;
};

struct ErlangBranch {
  int phases;
  double weight = 0;
  double rate = 0;
};

struct Mixture {
  std::vector<ErlangBranch> branches;
  double log_likelihood = -HUGE_VAL;
};

// Equally full bins at their own means, in units of the overall mean.
std::vector<Bin> bins_of(std::vector<double>& samples, double mean) {
  for (double& sample : samples) sample = std::max(sample / mean, kShortestSample);
  std::ranges::sort(samples);
  const auto size = static_cast<double>(samples.size());
  const double raised_mean = std::ranges::fold_left(samples, 0.0, std::plus()) / size;
  const size_t count = std::min(kBins, samples.size());
  std::vector<Bin> bins;
  for (size_t bin = 0; bin < count; ++bin) {
    const double* first = samples.data() + bin * samples.size() / count;
    const double* last = samples.data() + (bin + 1) * samples.size() / count;
    const auto held = static_cast<double>(last - first);
    bins.push_back({held / size, std::accumulate(first, last, 0.0) / held / raised_mean});
  }
  return bins;
}

// One step of EM. The likelihood is that of the mixture before it.
Mixture improved(const Mixture& mixture, std::span<const Bin> bins) {
  const size_t count = mixture.branches.size();
  std::vector<double> offsets, shares(count), weights(count), times(count);
  for (const auto& [phases, weight, rate] : mixture.branches) {
    offsets.push_back(std::log(weight * std::pow(rate, phases) / std::tgamma(phases)));
  }
  Mixture next{mixture.branches, 0};
  for (const auto& [weight, value] : bins) {
    const double log_value = std::log(value);
    for (size_t i = 0; i < count; ++i) {
      shares[i] = offsets[i] + (next.branches[i].phases - 1) * log_value - next.branches[i].rate * value;
    }
    const double peak = std::ranges::max(shares);
    double total = 0;
    for (double& share : shares) total += share = std::exp(share - peak);
    next.log_likelihood += weight * (peak + std::log(total));
    for (size_t i = 0; i < count; ++i) {
      weights[i] += weight * shares[i] / total;
      times[i] += weight * shares[i] / total * value;
    }
  }
  for (size_t i = 0; i < count; ++i) {
    next.branches[i].weight = weights[i];
    if (times[i] > 0) next.branches[i].rate = next.branches[i].phases * weights[i] / times[i];
  }
  return next;
}

Mixture fitted(Mixture mixture, std::span<const Bin> bins) {
  const auto count = static_cast<double>(mixture.branches.size());
  double mean = std::pow(3, (1 - count) / 2);  // The branches start a factor of three apart.
  for (ErlangBranch& branch : mixture.branches) {
    branch = {branch.phases, 1 / count, branch.phases / mean};
    mean *= 3;
  }
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const double before = mixture.log_likelihood;
    mixture = improved(mixture, bins);
    if (mixture.log_likelihood - before < 1e-7) break;
  }
  return mixture;
}

// Tries each way of adding branches, none longer than the one before, with `left` phases in all.
void search(const Mixture& start, int left, std::span<const Bin> bins, Mixture& best) {
  if (left == 0) {
    Mixture mixture = fitted(start, bins);
    if (mixture.log_likelihood > best.log_likelihood + 1e-6) best = std::move(mixture);
    return;
  }
  for (int phases = std::min(left, start.branches.empty() ? left : start.branches.back().phases); phases > 0;
       --phases) {
    Mixture longer = start;
    longer.branches.push_back({phases});
    search(longer, left - phases, bins, best);
  }
}

}  // namespace

double mean_of(const PhaseType& distribution) {
  double mean = 0;
  double passed_on = 0;
  for (const auto& [entry, onward, exit] : distribution) {
    const double time = (entry + passed_on) / (onward + exit);
    mean += time;
    passed_on = time * onward;
  }
  return mean;
}

PhaseType fit_phase_type(std::vector<double> samples, int phases) {
  require(!samples.empty() && phases > 0, "a phase-type distribution needs a sample and a phase");
  const double mean =
      std::max(std::ranges::fold_left(samples, 0.0, std::plus()) / static_cast<double>(samples.size()),
               kShortestMeanS);
  Mixture best;
  search({}, phases, bins_of(samples, mean), best);
  PhaseType distribution;
  for (const ErlangBranch& branch : best.branches) {
    for (int i = 1; i <= branch.phases; ++i) {
      Phase& phase = distribution.emplace_back(Phase{i == 1 ? branch.weight : 0});
      (i == branch.phases ? phase.exit : phase.onward) = branch.rate / mean;
    }
  }
  return distribution;
}

}  // namespace tailgrad::fluid
