#include <algorithm>

#include "graph/graphs.h"
#include "graph/history.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

const TestSpan kRoot = {"a", "", "A", 0, 100};

TEST(Assemble, TracesWithoutExactlyOneRootAreDroppedAndCounted) {
  const Traces traces = assemble({{kRoot},
                                  {{"b", "a", "B", 0, 1}},
                                  {kRoot, {"b", "", "B", 0, 1}},
                                  {{"a", "b", "A", 0, 1}, {"b", "a", "B", 0, 1}},
                                  {{"a", "", "A", 5, 1}}});
  EXPECT_EQ(traces.requests.size(), 1);
  EXPECT_EQ(traces.spans, 1);
  EXPECT_EQ(traces.dropped,
            (CountsByReason{{"no_root", 1}, {"several_roots", 1}, {"cycle", 1}, {"negative_latency", 1}}));
}

TEST(Assemble, FaultsBelowTheRootAreRepairedAndCounted) {
  const Traces traces = assemble({{kRoot,
                                   kRoot,
                                   {"b", "lost", "B", 1, 2},
                                   {"c", "a", "C", 9, 8},
                                   {"x", "y", "X", 1, 2},
                                   {"y", "x", "Y", 1, 2}}});
  EXPECT_EQ(traces.catalog, assemble({{kRoot, {"b", "a", "B", 1, 2}, {"c", "a", "C", 9, 9}}}).catalog);
  EXPECT_EQ(traces.spans, 3);
  EXPECT_EQ(
      traces.repaired,
      (CountsByReason{
          {"repeated_span", 1}, {"missing_parent", 1}, {"negative_duration", 1}, {"span_in_cycle", 2}}));
}

TEST(Assemble, OfTwoSpansWithOneIdTheInnerGetsTheChildren) {
  const Traces traces =
      assemble({{kRoot, {"b", "a", "In", 20, 80}, {"b", "a", "Out", 10, 90}, {"c", "b", "C", 30, 40}}});
  EXPECT_EQ(traces.catalog,
            assemble({{kRoot, {"i", "a", "In", 20, 80}, {"o", "a", "Out", 10, 90}, {"c", "i", "C", 30, 40}}})
                .catalog);
  EXPECT_EQ(traces.repaired, (CountsByReason{{"shared_span_id", 1}}));
}

TEST(Assemble, AParentOfZeroOrItselfMarksARootUnlessThereIsSuchASpan) {
  const Traces traces = assemble({{{"a", "0000000000000000", "A", 0, 9}, {"b", "a", "B", 1, 2}},
                                  {{"a", "a", "A", 0, 9}, {"b", "a", "B", 1, 2}},
                                  {{"0", "", "A", 0, 9}, {"1", "0", "B", 1, 2}}});
  EXPECT_EQ(traces.requests.size(), 3);
  EXPECT_EQ(traces.catalog.pert_variants.size(), 1);
  EXPECT_TRUE(traces.repaired.empty());
}

TEST(Assemble, VeryDeepAndVeryWideTracesNeedNoRecursion) {
  constexpr int kSpans = 100'000;
  TestTrace deep = {{"0", "", "A", 0, kSpans}};
  TestTrace wide = deep;
  for (int span = 1; span < kSpans; ++span) {
    deep.push_back({std::to_string(span), std::to_string(span - 1), "A", span, kSpans});
    wide.push_back({std::to_string(span), "0", "A", span % 7, kSpans});
  }
  const Catalog catalog = assemble({deep, wide}).catalog;
  ASSERT_EQ(catalog.pert_variants.size(), 2);
  for (const CallTree& tree : catalog.pert_variants) EXPECT_EQ(pert_graph(tree).nodes.size(), 4 * kSpans - 2);
}

TEST(Assemble, RequestsComeByStartAndThenIdHoweverTheirTimesAreSpread) {
  Random random(1);
  for (const int64_t spread : {int64_t{1}, int64_t{50}, int64_t{1} << 50}) {
    std::vector<TestTrace> many;
    for (int trace = 0; trace < 10'000; ++trace) {
      const int64_t start_us = random.below(trace % 3 == 0 ? spread : 1 + spread / 1000) - 20;
      many.push_back({{"1", trace % 7 == 0 ? "lost" : "", "a", start_us, start_us + trace}});
    }
    const std::vector<Request> requests = assemble(many).requests;
    EXPECT_EQ(requests.size(), 10'000 - 1429);
    EXPECT_TRUE(std::ranges::is_sorted(
        requests, {}, [](const Request& one) { return std::tie(one.start_us, one.trace_id); }));
    EXPECT_TRUE(std::ranges::all_of(
        requests, [](const Request& one) { return std::to_string(one.latency_us + 1) == one.trace_id; }));
  }
}

TEST(Mixtures, LaterRequestsChangeNothingAboutEarlierOnes) {
  const TestTrace with_call = {{"a", "", "A", 1, 9}, {"b", "a", "B", 2, 3}};
  const std::vector<TestTrace> early = {{kRoot}, with_call, with_call, with_call};
  std::vector<TestTrace> all = {{{"a", "", "New", 50, 60}},
                                {{"a", "", "A", 70, 80}, {"b", "a", "Other", 71, 72}}};
  all.append_range(early);
  const Traces traces = assemble(all);
  EXPECT_EQ(catalog_of_first(traces, 4), assemble(early).catalog);

  const auto mixtures = mixtures_of(std::span(traces.requests).first(4), 2);
  EXPECT_THAT(mixtures[0].pert, FieldsAre(ElementsAre(1, 0), ElementsAre(0.75, 0.25)));
  EXPECT_THAT(mixtures[0].span.probabilities, ElementsAre(0.75, 0.25));
  EXPECT_EQ(mixtures[1].requests, 0);
}

TEST(History, SeesOnlyWhatHadFinished) {
  const std::vector<Request> requests = {
      {"slow", 0, 9000}, {"a", 1000, 1000}, {"b", 2000, 3000}, {"c", 3000, 1000}, {"d", 6000, 0}};
  const History history = history_of(requests);
  EXPECT_EQ(history.finished_before(5000).size(), 2);
  EXPECT_EQ(history.finished_before(5001).size(), 3);
  std::vector<History::Window> windows(3);
  history.windows_before(6000, 3000, windows);
  EXPECT_THAT(windows,
              ElementsAre(FieldsAre(0, 0, 0, 0, 0), FieldsAre(1, 1, 1, 1, 0), FieldsAre(2, 2, 1, 3, 1)));
}

TEST(History, WindowsMatchAPlainScan) {
  Random random(3);
  std::vector<History::Finished> finished(137);
  for (auto& request : finished) request = {random.below(1000), 1000 * random.below(500)};
  const History history(finished);
  for (int64_t time_us = 0; time_us < 1200; time_us += 13) {
    std::vector<double> inside;
    for (const auto& [end_us, latency_us] : finished) {
      if (end_us < time_us && end_us >= time_us - 300)
        inside.push_back(static_cast<double>(latency_us) / 1000);
    }
    History::Window window;
    history.windows_before(time_us, 300, {&window, 1});
    ASSERT_EQ(window.count, inside.size());
    if (inside.empty()) continue;
    EXPECT_EQ(window.min_ms, std::ranges::min(inside));
    EXPECT_EQ(window.max_ms, std::ranges::max(inside));
    EXPECT_NEAR(window.mean_ms * std::ssize(inside), std::ranges::fold_left(inside, 0.0, std::plus()), 1e-6);
  }
}

TEST(History, QuantilesInterpolate) {
  std::vector<double> values = {40, 10, 30, 20};
  EXPECT_DOUBLE_EQ(quantile(values, 0.5), 25);
  EXPECT_DOUBLE_EQ(quantile(values, 0.9), 37);
  EXPECT_DOUBLE_EQ(quantile(values, 1), 40);
}

}  // namespace
}  // namespace tailgrad
