#include "apps/fluid/report.h"

#include <map>
#include <ranges>

#include "apps/fluid/answers.h"
#include "apps/report/page.h"
#include "ode/fluid/shares.h"

namespace tailgrad {
namespace {

using report::Chart;
using report::Section;
using report::Series;

constexpr int kSweepPoints = 25;
constexpr size_t kMostSweeps = 12;
constexpr size_t kMostSweptClasses = 4000;  // Over all sweeps, since each point is a solve.
constexpr size_t kMostDrawnQueues = 300;

const std::string& replica_name(const fluid::Network& network, int32_t share) {
  return network.queues[network.replicas()[share]].name;
}

report::Axis share_axis(const fluid::Network& network, int32_t share) {
  return {.label = "share of " + replica_name(network, share), .max = 1};
}

// The shares worth a chart: of two replicas, the second only mirrors the first.
std::vector<int32_t> charted_shares(const fluid::Network& network) {
  std::vector<int32_t> shares;
  for (const fluid::Group& group : network.groups) {
    shares.append_range(std::views::iota(group.first, group.first + (group.size > 2 ? group.size : 1)));
  }
  const size_t most = std::clamp<size_t>(kMostSweptClasses / network.classes.size(), 1, kMostSweeps);
  shares.resize(std::min(shares.size(), most));
  return shares;
}

// Not a number where the application is overloaded, which leaves a gap in a curve.
fluid::Prediction prediction_or_gap(const fluid::Model& model, const fluid::Setting& setting) {
  try {
    return model.predict(setting, {&fluid::kP95, 1});
  } catch (const fluid::Overload&) {
    return {.in_system = NAN, .percentiles = {NAN, NAN, NAN, NAN}};
  }
}

Section network_section(const fluid::Model& model, const fluid::Setting& setting) {
  const fluid::Network& network = model.network();
  Section section{.heading = "The queueing network"};
  if (network.queues.size() > kMostDrawnQueues) {
    section.paragraphs = {fmt::format("Its {} queues are too many to draw.", network.queues.size())};
    return section;
  }
  const std::vector<double> utilisations = prediction_or_gap(model, setting).utilisations;
  Diagram diagram{.title = fmt::format("At {:.4g} requests a second", setting.rate), .nodes = {{"arrivals"}}};
  std::map<int32_t, int32_t> node_of_queue;
  const auto node_of = [&](int32_t job_class) {
    if (job_class == fluid::kNone) return 0;
    const int32_t number = network.classes[job_class].queue;
    const auto [place, is_new] = node_of_queue.try_emplace(number, diagram.nodes.size());
    if (!is_new) return place->second;
    const fluid::Queue& queue = network.queues[number];
    std::string label = queue.name;
    if (!queue.is_delay()) label += fmt::format("\n{:.3g} processors", queue.processors);
    if (!queue.is_delay() && !utilisations.empty())
      label += fmt::format(", {:.0f}% busy", 100 * utilisations[number]);
    diagram.nodes.push_back({label, queue.share != fluid::kNone});
    return place->second;
  };
  std::map<std::pair<int32_t, int32_t>, Diagram::Edge> edges;
  for (const fluid::Route& route : network.routes) {
    for (const fluid::Branch& branch : route.branches) {
      const int32_t from = node_of(route.from);
      const int32_t to = node_of(branch.job_class);
      const bool balanced = branch.share != fluid::kNone;
      if (from == to) continue;
      edges.try_emplace({from, to}, from, to,
                        balanced ? fmt::format("{:.0f}%", 100 * setting.shares[branch.share]) : "",
                        route.forks, balanced);
    }
  }
  diagram.edges.assign_range(edges | std::views::values);
  section.paragraphs = {
      "Balanced replicas and their shares are marked. A dashed arrow starts work that is not waited for."};
  section.diagrams = {diagram};
  return section;
}

// Two charts against one replica's share.
struct ShareCharts {
  ShareCharts(const fluid::Network& network, int32_t share)
      : in_system{"Requests in the system", share_axis(network, share)}, p95{"p95", in_system.x, {"ms"}} {}

  void start(const Series& series) {
    in_system.series.push_back(series);
    p95.series.push_back(series);
  }
  void add(double share, const auto& figures) {
    in_system.series.back().add(share, figures.in_system);
    p95.series.back().add(share, 1000 * figures.percentiles[fluid::kP95]);
  }

  Chart in_system, p95;
};

// With one share going from 0 to 1.
std::vector<fluid::Setting> sweep(const fluid::Network& network, const fluid::Setting& around,
                                  int32_t share) {
  std::vector<fluid::Setting> settings;
  for (int point = 0; point <= kSweepPoints; ++point) {
    settings.push_back(
        fluid::with_share(network.groups, around, share, static_cast<double>(point) / kSweepPoints));
  }
  return settings;
}

// Near overload a curve leaves every scale, so a chart ends at a few times the lowest value.
void cut_off_overload(Chart& chart) {
  double lowest = HUGE_VAL;
  double highest = 0;
  double measured = 0;
  for (const Series& series : chart.series) {
    for (const double value : series.y) {
      lowest = std::fmin(lowest, value);
      highest = std::fmax(highest, value);
      if (series.style == "points") measured = std::fmax(measured, value);
    }
  }
  if (const double top = std::max(3 * lowest, 1.1 * measured); highest > top) chart.y.max = top;
}

std::vector<std::string> sweep_notes(const fluid::Network& network) {
  std::vector<std::string> notes{"A curve ends where the application is overloaded."};
  if (network.base.shares.size() > 2) notes[0] += " Along it, the other replicas keep their proportions.";
  return notes;
}

}  // namespace

std::string fit_report(const std::vector<std::string>& sentences, const Table& table,
                       const fluid::Extraction& extraction, const fluid::Fit& fit) {
  const fluid::Network& network = extraction.network;
  const fluid::Model plain(network, fluid::Variant::fluid, 0, fit.model->ude.space().device());
  const std::array models{std::pair(&std::as_const(*fit.model), Series{"fitted"}),
                          std::pair(&plain, Series{"plain fluid model", "dashed", -1})};
  std::array<std::vector<fluid::Prediction>, 2> at_recordings;
  for (const auto& [model, predictions] : std::views::zip(models, at_recordings)) {
    for (const auto& measured : extraction.measurements)
      predictions.push_back(prediction_or_gap(*model.first, measured.setting));
  }

  Section recorded{
      "The recordings",
      {"Each is predicted at its own rate and shares. The plain model is the one before training."}};
  Section swept{fmt::format("Other shares, at {:.4g} requests a second", network.base.rate),
                sweep_notes(network)};
  for (const int32_t share : charted_shares(network)) {
    const auto share_at = [&](size_t at) { return extraction.measurements[at].setting.shares[share]; };
    std::vector order(std::from_range, std::views::iota(size_t{0}, extraction.measurements.size()));
    std::ranges::sort(order, {}, share_at);
    ShareCharts own(network, share);
    ShareCharts other(network, share);
    own.start({"measured", "points", 1});
    for (const size_t at : order) own.add(share_at(at), extraction.measurements[at]);
    for (const auto& [model, predictions] : std::views::zip(models, at_recordings)) {
      own.start(model.second);
      for (const size_t at : order) own.add(share_at(at), predictions[at]);
      other.start(model.second);
      for (const fluid::Setting& setting : sweep(network, network.base, share)) {
        other.add(setting.shares[share], prediction_or_gap(*model.first, setting));
      }
    }
    for (Chart* chart : {&own.in_system, &own.p95, &other.in_system, &other.p95}) cut_off_overload(*chart);
    recorded.choices.push_back({.heading = replica_name(network, share), .charts = {own.in_system, own.p95}});
    swept.choices.push_back(
        {.heading = replica_name(network, share), .charts = {other.in_system, other.p95}});
  }

  Series loss{"loss"};
  for (const auto& [step, value] : std::views::enumerate(fit.curves.loss))
    loss.add(static_cast<double>(step), value);
  const Section training{
      .heading = "Training",
      .charts = {
          {"Squared error in the numbers of requests at each stage", {"step"}, {"", "logarithmic"}, {loss}}}};
  return report::as_html("Fluid model", {{"The fit", sentences, {table, 2}},
                                         recorded,
                                         swept,
                                         training,
                                         network_section(*fit.model, network.base)});
}

std::string optimum_report(const std::vector<std::string>& sentences, const Table& table,
                           const fluid::Model& model, const fluid::Goal& goal,
                           const fluid::Optimum& optimum) {
  const fluid::Network& network = model.network();
  const fluid::Setting best{goal.rate, optimum.outcome.shares};
  Section descent{"The search", sweep_notes(network)};
  if (network.base.shares.size() > 2)
    descent.paragraphs[0] += " The descent moves all shares at once, so it need not lie on the curve.";
  for (const int32_t share : charted_shares(network)) {
    const report::Axis x = share_axis(network, share);
    const std::vector<Series> kinds{{"chosen", "points", 1}, {"descent", "path", 2}, {"predicted"}};
    Chart percentile{percentile_name(goal.level), x, {"ms"}, kinds};
    Chart cost{"Cost", x, {}, kinds};
    const auto add = [&](size_t series, const fluid::Outcome& outcome) {
      percentile.series[series].add(outcome.shares[share], 1000 * outcome.percentile);
      cost.series[series].add(outcome.shares[share], outcome.cost);
    };
    add(0, optimum.outcome);
    for (const fluid::Outcome& outcome : optimum.path) add(1, outcome);
    for (const fluid::Setting& setting : sweep(network, best, share)) {
      add(2, outcome_of(model, goal, setting.shares).value_or({setting.shares, NAN, NAN}));
    }
    if (std::isfinite(goal.limit))
      percentile.series.push_back({"limit", "dashed", -1, {0, 1}, {1000 * goal.limit, 1000 * goal.limit}});
    cut_off_overload(percentile);
    cut_off_overload(cost);
    descent.choices.push_back({.heading = replica_name(network, share), .charts = {percentile}});
    if (!goal.costs.empty()) descent.choices.back().charts.push_back(cost);
  }
  return report::as_html("Load-balancer weights",
                         {{"The weights", sentences, {table}}, descent, network_section(model, best)});
}

}  // namespace tailgrad
