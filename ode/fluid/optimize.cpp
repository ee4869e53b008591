#include "ode/fluid/optimize.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/function_ref.h"
#include "ode/fluid/shares.h"

namespace tailgrad::fluid {
namespace {

constexpr int kMostDescentSteps = 60;
constexpr int kMostRounds = 8;
constexpr size_t kMostUnitMoves = 60;
constexpr double kLongestMove = 0.1;  // Of a share, in one step.
constexpr double kShortestMove = 2e-4;
constexpr double kHighestUtilisation = 0.97;  // Closer to capacity, solves are long and nothing is gained.

using Shares = std::vector<double>;

Shares plus(Shares from, double times, const Shares& direction) {
  for (size_t i = 0; i < from.size(); ++i) from[i] += times * direction[i];
  return from;
}

double dot(const Shares& a, const Shares& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double longest(const Shares& move) {
  return std::abs(std::ranges::max(move, {}, [](double x) { return std::abs(x); }));
}

constexpr auto kByPercentile = [](const Tensor& /*cost*/, const Tensor& percentile) {
  return log(percentile);
};

// The cost and the percentile.
std::pair<Tensor, Tensor> evaluate(const Model& model, const Goal& goal, const Setting& setting,
                                   const Settings& on_tape) {
  const Tensor x = model.steady_state(setting, on_tape).x;
  const Tensor queues = relu(model.ude.space().queue_populations(x));
  return {sum(goal.costs.empty() ? queues * 0.0 : queues * row_of(goal.costs, x.device())),
          sum(model.percentile(on_tape, x, goal.level))};
}

struct Probe {
  Outcome outcome;
  double value;
  Shares gradient;
};

class Search {
 public:
  using Objective = FunctionRef<Tensor(const Tensor& cost, const Tensor& percentile)>;

  Search(const Model& model, const Goal& goal)
      : model_(model),
        goal_(goal),
        groups_(model.network().groups),
        target_(goal.limit * (1 - goal.margin)) {}

  Optimum run() {
    const Shares even = evenly_loaded();
    model_.predict({goal_.rate, even}, {});  // If these overload a queue, all do.
    highest_utilisation_ = std::max(kHighestUtilisation, (1 + peak_utilisation(even)) / 2);
    const Shares base = projected(groups_, model_.network().base.shares, goal_.floor);
    const Outcome fastest = descend(probe(base, kByPercentile) ? base : even, kByPercentile);
    if (goal_.costs.empty() || fastest.percentile > target_) return rounded(fastest, fastest);
    return rounded(cheapest(path_.front().percentile <= target_ ? path_.front() : fastest), fastest);
  }

 private:
  double peak_utilisation(const Shares& shares) const {
    return std::ranges::max(model_.ude.utilisations({goal_.rate, shares}));
  }

  // The shares at which a group's replicas are equally busy.
  Shares evenly_loaded() const {
    const std::vector<int32_t> replicas = model_.network().replicas();
    Shares shares = normalised(groups_, Shares(replicas.size(), 1));
    for (int round = 0; round < 50; ++round) {
      const std::vector<double> utilisations = model_.ude.utilisations({goal_.rate, shares});
      for (size_t i = 0; i < shares.size(); ++i)
        shares[i] /= std::pow(std::clamp(utilisations[replicas[i]], 1e-9, 1e9), 0.3);
      shares = normalised(groups_, std::move(shares));
    }
    return projected(groups_, shares, goal_.floor);
  }

  // Nothing where a queue is overloaded, or nearly.
  std::optional<Probe> probe(const Shares& shares, Objective objective) try {
    if (peak_utilisation(shares) > highest_utilisation_) return std::nullopt;
    const Setting setting{goal_.rate, shares};
    Settings settings = model_.on_tape(setting);
    settings.shares = settings.shares.as_parameter();
    Tape tape;
    const auto [cost, percentile] = evaluate(model_, goal_, setting, settings);
    const Tensor value = objective(cost, percentile);
    tape.backward(value);
    return Probe{
        {shares, cost.item(), percentile.item()}, value.item(), settings.shares.grad().to_vector<double>()};
  } catch (const Overload&) {
    return std::nullopt;
  }

  // Projected gradient descent, with Barzilai and Borwein's step lengths.
  Outcome descend(const Shares& start, Objective objective) {
    Probe here = probe(start, objective).value();
    if (path_.empty()) path_.push_back(here.outcome);
    double length = 1;
    for (int step = 0; step < kMostDescentSteps; ++step) {
      const Shares& shares = here.outcome.shares;
      Shares move = plus(projected(groups_, plus(shares, -length, here.gradient), goal_.floor), -1, shares);
      std::optional<Probe> there;
      for (double part = std::min(1.0, kLongestMove / longest(move)); !there; part /= 3) {
        if (part * longest(move) < kShortestMove) return here.outcome;
        there = probe(plus(shares, part, move), objective);
        if (there && there->value > here.value + 1e-4 * part * dot(move, here.gradient)) there.reset();
      }
      move = plus(there->outcome.shares, -1, shares);
      const double curvature = dot(move, plus(there->gradient, -1, here.gradient));
      length = curvature > 0 ? std::min(dot(move, move) / curvature, 1e3) : 1e3;
      here = std::move(*there);
      path_.push_back(here.outcome);
    }
    return here.outcome;
  }

  // Eq. 9 jumps at the limit, so that plain descent hops across it and never moves along it. An augmented
  // Lagrangian has the same minimum and is smooth.
  Outcome cheapest(Outcome here) {
    path_ = {here};
    const double unit = std::max(here.cost, 1e-12);
    double multiplier = 0;
    double stiffness = 30;
    for (int round = 0; round < kMostRounds; ++round, stiffness *= 2) {
      here = descend(here.shares, [&](const Tensor& cost, const Tensor& percentile) {
        if (std::isinf(target_)) return cost / unit;
        const Tensor excess = relu(log(percentile / target_) + multiplier / stiffness);
        return cost / unit + excess * excess * (stiffness / 2);
      });
      const double next = std::max(multiplier + stiffness * std::log(here.percentile / target_), 0.0);
      if (std::abs(std::exchange(multiplier, next) - next) < 5e-4 * stiffness) break;
    }
    return here;
  }

  std::optional<Optimum> with_weights(std::vector<int> weights) {
    const Shares shares = normalised(groups_, {weights.begin(), weights.end()});
    if (std::ranges::min(shares) < goal_.floor - 1e-9 || peak_utilisation(shares) > highest_utilisation_)
      return std::nullopt;
    const auto there = outcome_of(model_, goal_, shares);
    if (!there) return std::nullopt;
    return Optimum{std::move(weights), *there, there->percentile <= goal_.limit, path_};
  }

  // Rounding may break the limit. Then the weights retreat towards the fastest ones until they keep it.
  Optimum rounded(const Outcome& best, const Outcome& fastest) {
    const Shares retreat = plus(fastest.shares, -1, best.shares);
    std::optional<Optimum> found;
    // NOLINTNEXTLINE(bugprone-float-loop-counter): the steps grow geometrically.
    for (double part = 0; part < 1.3; part = std::max(1.3 * part, 0.005)) {
      std::vector<int> weights =
          whole_weights(groups_, plus(best.shares, std::min(part, 1.0), retreat), goal_.floor);
      if (found && found->weights == weights) continue;
      if (auto there = with_weights(std::move(weights))) found = std::move(there);
      if (found && found->outcome.percentile <= target_) break;
    }
    if (!found)
      throw Overload(fmt::format(
          "overload: {:.4g} requests a second are too close to capacity for whole weights", goal_.rate));
    return polished(std::move(*found));
  }

  // Moves one unit of weight at a time, for as long as that helps.
  Optimum polished(Optimum best) {
    const auto rank = [&](const Outcome& outcome) {
      const bool by_cost = !goal_.costs.empty() && outcome.percentile <= target_;
      return std::pair(!by_cost, by_cost ? outcome.cost : outcome.percentile);
    };
    std::vector<std::pair<int32_t, int32_t>> moves;
    for (const Group& group : groups_) {
      for (int32_t pair = 0; pair < group.size * group.size; ++pair) {
        if (pair / group.size != pair % group.size)
          moves.emplace_back(group.first + pair / group.size, group.first + pair % group.size);
      }
    }
    for (size_t tried = 0, in_vain = 0; tried < kMostUnitMoves && in_vain <= moves.size();
         ++tried, ++in_vain) {
      const auto [from, to] = moves[tried % moves.size()];
      std::vector<int> weights = best.weights;
      if (--weights[from] < 0 || ++weights[to] > kHighestWeight) continue;
      if (auto there = with_weights(std::move(weights)); there && rank(there->outcome) < rank(best.outcome)) {
        best = std::move(*there);
        in_vain = 0;
      }
    }
    return best;
  }

  const Model& model_;
  const Goal& goal_;
  std::span<const Group> groups_;
  double target_;
  double highest_utilisation_ = 1;
  std::vector<Outcome> path_;
};

}  // namespace

std::optional<Outcome> outcome_of(const Model& model, const Goal& goal, const Shares& shares) try {
  const Setting setting{goal.rate, shares};
  const auto [cost, percentile] = evaluate(model, goal, setting, model.on_tape(setting));
  return Outcome{shares, cost.item(), percentile.item()};
} catch (const Overload&) {
  return std::nullopt;
}

Optimum optimize(const Model& model, const Goal& goal) {
  require(!model.network().groups.empty(),
          "the model has no balanced group: fit it with --replicas or --replica-by");
  return Search(model, goal).run();
}

}  // namespace tailgrad::fluid
