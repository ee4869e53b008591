#include "apps/latency_report.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "apps/latency.h"
#include "apps/printing.h"
#include "apps/report/page.h"
#include "graph/critical_path.h"
#include "graph/draw.h"
#include "graph/history.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using report::Chart;
using report::Section;
using report::Series;

// These keep the page under 10 MB and quick to draw, however many traces there are.
constexpr size_t kMostListedApis = 5000;
constexpr size_t kMostChartedApis = 300;
constexpr size_t kMostPoints = 60;
constexpr size_t kGraphsOfAnApi = 2;
constexpr size_t kLargestDrawnTrace = 150;
constexpr int64_t kMostDrawnSpans = 25'000;

constexpr size_t kFewestInAPoint = 40;
constexpr size_t kChartedDrivers = 8;

// A request that was scored.
struct Scored {
  const Request* request;
  std::span<const double> predicted_ms;

  bool is_covered(size_t level) const { return request->latency_ms() <= predicted_ms[level]; }
};

double quantile_of(std::span<const Scored> some, double level, auto value_of) {
  std::vector<double> values(std::from_range, some | std::views::transform(value_of));
  return quantile(values, level);
}

double measured_ms(std::span<const Scored> some, double level) {
  return quantile_of(some, level, [](const Scored& one) { return one.request->latency_ms(); });
}

double typical_prediction_ms(std::span<const Scored> some, size_t level) {
  return quantile_of(some, 0.5, [&](const Scored& one) { return one.predicted_ms[level]; });
}

double percent_covered(std::span<const Scored> some, size_t level) {
  const auto covered = std::ranges::count_if(some, [&](const Scored& one) { return one.is_covered(level); });
  return 100 * static_cast<double>(covered) / static_cast<double>(some.size());
}

// A point for each of some runs of equally many requests, and a gap where the recording has one.
Series over_time(Series series, std::span<const Scored> all, auto value_of) {
  constexpr double kLongestLink = 0.1;  // Of the whole time.
  const auto ms_of = [](const Scored& one) {
    return std::round(static_cast<double>(one.request->start_us) / 1000);
  };
  const size_t points = std::clamp<size_t>(all.size() / kFewestInAPoint, 1, kMostPoints);
  for (size_t point = 0; point < points; ++point) {
    const size_t begin = all.size() * point / points;
    const auto run = all.subspan(begin, all.size() * (point + 1) / points - begin);
    const double at = ms_of(run[run.size() / 2]);
    const double longest =
        std::max(kLongestLink, 3.0 / static_cast<double>(points)) * (ms_of(all.back()) - ms_of(all.front()));
    if (point > 0 && at - series.x.back() > longest) series.add(at, NAN);
    series.add(at, value_of(run));
  }
  return series;
}

class LatencyReport {
 public:
  LatencyReport(const pert::Model& model, const Traces& traces, const Metrics& metrics,
                const pert::Evaluation& evaluation)
      : traces_(traces),
        evaluation_(evaluation),
        levels_(model.settings.quantiles),
        watched_(place_of_p95(model.settings)),
        by_api_(traces.catalog.apis.size()),
        mixtures_(mixtures_of(traces.requests, by_api_.size())),
        own_ms_(own_times_of(traces.requests, traces.catalog.operations.size()).means_ms),
        known_as_(match_apis(traces.catalog, model.schema.catalog)),
        responses_(respond(model, readings_at(model, traces, metrics, end_of_data(model, traces, metrics)),
                           watched_)) {
    for (int64_t row = 0; row < evaluation.range.size(); ++row) {
      const Request& request = traces.requests[evaluation.range.begin + row];
      all_.push_back(
          {&request, std::span(evaluation.predictions_ms).subspan(row * levels_.size(), levels_.size())});
      by_api_[request.api].push_back(all_.back());
    }
    charted_ = {0, watched_};
    if (watched_ == 0) charted_.pop_back();
  }

  Section scores() const {
    const std::string ahead =
        evaluation_.horizon_us > 0
            ? fmt::format(", each predicted {:g} s ahead",
                          static_cast<double>(evaluation_.horizon_us) / kMicrosPerSecond)
            : "";
    Chart coverage{"Requests at or under the prediction", {"UTC", "time"}, {"%"}};
    for (const size_t level : charted_) {
      const int colour = static_cast<int>(level != 0);
      const std::string name = pert::quantile_name(levels_[level]);
      coverage.series.push_back(
          over_time({name, "line", colour}, all_, [&](auto run) { return percent_covered(run, level); }));
      coverage.series.push_back(
          over_time({name + " target", "dashed", colour}, all_, [&](auto) { return 100 * levels_[level]; }));
    }
    return {"Scores",
            {fmt::format("{} from {} to {}{}.", counted(std::ssize(all_), "request"),
                         format_time(all_.front().request->start_us),
                         format_time(all_.back().request->start_us), ahead),
             "The loss is the pinball loss, where lower is better. A p95 should cover 95% of the requests. "
             "The constant baseline is each API's percentile in training, and the rolling one that of its "
             "latest requests."},
            {scores_table(evaluation_)},
            {coverage, residuals()}};
  }

  std::array<Section, 2> apis() const {
    std::vector busiest(std::from_range, std::views::iota(0, static_cast<int32_t>(by_api_.size())));
    std::erase_if(busiest, [&](int32_t api) { return by_api_[api].empty(); });
    std::ranges::stable_sort(busiest, std::greater{}, [&](int32_t api) { return by_api_[api].size(); });
    const auto how_many = [&](size_t most) {
      return busiest.size() <= most
                 ? std::vector<std::string>()
                 : std::vector{fmt::format("The busiest {} of {}.", with_commas(static_cast<int64_t>(most)),
                                           with_commas(std::ssize(busiest)))};
    };
    const std::string name = pert::quantile_name(levels_[watched_]);
    Section list{
        "APIs",
        how_many(kMostListedApis),
        {{{"service", "operation", "requests", "measured " + name + " ms", "median prediction", "covers"}},
         2}};
    list.paragraphs.emplace_back(
        "Each request has a prediction of its own. Where the load varies, their median lies below the "
        "percentile of all the requests together.");
    for (const int32_t api : busiest | std::views::take(kMostListedApis)) {
      const std::vector<Scored>& own = by_api_[api];
      list.table.rows.push_back({traces_.catalog.api_service(api), traces_.catalog.api_operation(api),
                                 with_commas(std::ssize(own)),
                                 fmt::format("{:.2f}", measured_ms(own, levels_[watched_])),
                                 fmt::format("{:.2f}", typical_prediction_ms(own, watched_)),
                                 fmt::format("{:.1f}%", percent_covered(own, watched_))});
    }
    Section details{"One API", how_many(kMostChartedApis)};
    details.paragraphs.emplace_back(
        "In a PERT graph a box starts a span, and dots are its later stages. The marked path is the longest "
        "when each span takes its mean time of its own. A dashed call is not waited for.");
    int64_t spans_left = kMostDrawnSpans;
    for (const int32_t api : busiest | std::views::take(kMostChartedApis))
      details.choices.push_back(details_of(api, spans_left));
    return {list, details};
  }

 private:
  Chart residuals() const {
    constexpr double kBinsPerDoubling = 4;
    constexpr int kFarthestBin = 28;
    std::map<int, double> shares;
    for (const Scored& one : all_) {
      const double bin =
          std::round(kBinsPerDoubling * std::log2(one.request->latency_ms() / one.predicted_ms[0]));
      shares[static_cast<int>(std::clamp<double>(bin, -kFarthestBin, kFarthestBin))] +=
          100.0 / static_cast<double>(all_.size());
    }
    Series series{"requests"};
    for (int bin = shares.begin()->first, last = shares.rbegin()->first; bin <= last; ++bin)
      series.add(std::exp2(bin / kBinsPerDoubling), shares[bin]);
    return {"Residuals",
            {"latency over the predicted " + pert::quantile_name(levels_[0]), "logarithmic"},
            {"% of requests"},
            {series}};
  }

  Section details_of(int32_t api, int64_t& spans_left) const {
    Section section{traces_.catalog.api_service(api) + ' ' + traces_.catalog.api_operation(api)};
    Chart& latency = section.charts.emplace_back(Chart{"Latency", {"UTC", "time"}, {"ms", "logarithmic"}});
    for (const size_t level : charted_) {
      const int colour = static_cast<int>(level != 0);
      const std::string name = pert::quantile_name(levels_[level]);
      latency.series.push_back(over_time({"measured " + name, "points", colour}, by_api_[api],
                                         [&](auto run) { return measured_ms(run, levels_[level]); }));
      latency.series.push_back(over_time({"predicted " + name, "line", colour}, by_api_[api],
                                         [&](auto run) { return typical_prediction_ms(run, level); }));
    }
    if (known_as_[api] >= 0 && !responses_[known_as_[api]].drivers.empty()) {
      Chart drivers{
          fmt::format("What drives {} at the end of the data", pert::quantile_name(levels_[watched_])),
          {"ms for a usual rise of the metric"},
          {},
          {{"ms", "bars"}}};
      for (const pert::Driver& driver :
           responses_[known_as_[api]].drivers | std::views::take(kChartedDrivers)) {
        drivers.bars.push_back(driver.service + ' ' + driver.metric);
        drivers.series[0].y.push_back(driver.ms);
      }
      section.charts.push_back(drivers);
    }
    const Mixture& mixture = mixtures_[api].pert;
    for (const auto [variant, share] :
         std::views::zip(mixture.variants, mixture.probabilities) | std::views::take(kGraphsOfAnApi)) {
      const CallTree& tree = traces_.catalog.pert_variants[variant];
      const std::string title =
          fmt::format("{:.3g}% of its traces: {}", 100 * share, counted(std::ssize(tree), "span"));
      if (tree.size() > kLargestDrawnTrace || std::ssize(tree) > spans_left) {
        section.paragraphs.push_back(title + ", not drawn.");
      } else {
        spans_left -= std::ssize(tree);
        section.diagrams.push_back(with_critical_path(pert_graph(tree)));
        section.diagrams.back().title = title;
      }
    }
    return section;
  }

  Diagram with_critical_path(const Graph& graph) const {
    Diagram diagram = diagram_of(graph, traces_.catalog);
    std::vector<int32_t> next(graph.nodes.size(), -1);
    for (const auto [from, to] : critical_path(graph, own_ms_) | std::views::pairwise) next[from] = to;
    for (Diagram::Edge& edge : diagram.edges) {
      edge.marked = next[edge.from] == edge.to;
      if (edge.marked) diagram.nodes[edge.from].marked = diagram.nodes[edge.to].marked = true;
    }
    for (auto [drawn, node] : std::views::zip(diagram.nodes, graph.nodes)) {
      if (node.stage == Stage::kStart) drawn.label += fmt::format("\n{:.3g} ms", own_ms_[node.operation]);
    }
    return diagram;
  }

  const Traces& traces_;
  const pert::Evaluation& evaluation_;
  std::span<const double> levels_;
  size_t watched_;
  std::vector<size_t> charted_;  // Places among the levels.
  std::vector<Scored> all_;
  std::vector<std::vector<Scored>> by_api_;
  std::vector<ApiMixtures> mixtures_;
  std::vector<double> own_ms_;
  std::vector<int32_t> known_as_;
  std::vector<pert::Response> responses_;
};

Section training_section(std::span<const pert::Epoch> epochs) {
  Series training{"training", "path"};
  Series validation{"validation", "path", 1};
  for (double number = 0; const pert::Epoch& epoch : epochs) {
    training.add(++number, epoch.training_loss);
    validation.add(number, epoch.validation_loss);
  }
  return {.heading = "Training",
          .paragraphs = {"The epoch with the lowest validation loss was scored. Training hides inputs at "
                         "random and has further terms, so its loss is not on the same footing."},
          .charts = {{"Training loss", {"epoch"}, {}, {training}},
                     {"Validation loss", {"epoch"}, {}, {validation}}}};
}

Section input_section(const Traces& traces) {
  Section section{"Input",
                  {fmt::format("{} with {} were kept.", counted(std::ssize(traces.requests), "trace"),
                               counted(traces.spans, "span"))}};
  if (traces.dropped.empty() && traces.repaired.empty()) {
    section.paragraphs[0] += " Nothing was dropped or repaired.";
    return section;
  }
  section.table = {{{"what", "reason", "count"}}, 2};
  for (const auto& [reason, count] : traces.dropped)
    section.table.rows.push_back({"traces dropped", reason, with_commas(count)});
  for (const auto& [reason, count] : traces.repaired)
    section.table.rows.push_back({"spans repaired", reason, with_commas(count)});
  return section;
}

}  // namespace

std::string latency_report(const pert::Model& model, const Traces& traces, const Metrics& metrics,
                           const pert::Evaluation& evaluation, std::span<const pert::Epoch> epochs) {
  const LatencyReport parts(model, traces, metrics, evaluation);
  std::vector sections{parts.scores()};
  sections.append_range(parts.apis());
  if (!epochs.empty()) sections.push_back(training_section(epochs));
  sections.push_back(input_section(traces));
  return report::as_html("Latency", sections);
}

}  // namespace tailgrad
