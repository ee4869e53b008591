#include <cmath>
#include <numeric>
#include <ranges>

#include "graph/history.h"
#include "graph/times.h"
#include "nn/pert_gnn/calibration.h"
#include "nn/pert_gnn/training.h"
#include "tests/graph/fixtures.h"

namespace tailgrad::pert {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

// One API, with a request of `latency_us(number)` every `gap_us`.
Traces steady(int count, int64_t gap_us, const std::function<int64_t(int)>& latency_us) {
  std::vector<TestTrace> traces;
  for (int number = 0; number < count; ++number) {
    const int64_t start_us = (number + 1) * gap_us;
    traces.push_back({{"1", "", "shop", start_us, start_us + latency_us(number)}});
  }
  return assemble(traces);
}

TEST(Mixture, SamplesAreUnbiasedAndKeepLikelyVariantsExact) {
  const Mixture whole{{7, 3, 0, 1, 2, 4, 5, 6}, {0.5, 0.2, 0.1, 0.08, 0.06, 0.03, 0.02, 0.01}};
  constexpr int kPhases = 1000;
  std::vector<double> mean(8);
  for (int phase = 0; phase < kPhases; ++phase) {
    const Mixture sample = sample_mixture(whole, 4, (phase + 0.5) / kPhases);
    ASSERT_EQ(sample.variants.size(), 4);
    ASSERT_EQ(sample.variants[0], 7);
    ASSERT_EQ(sample.probabilities[0], 0.5);
    for (int place = 0; place < 4; ++place)
      mean[sample.variants[place]] += sample.probabilities[place] / kPhases;
  }
  EXPECT_THAT(mean, Pointwise(DoubleNear(1e-3), {0.1, 0.08, 0.06, 0.2, 0.03, 0.02, 0.01, 0.5}));
  EXPECT_EQ(sample_mixture(whole, 8, 0.3).probabilities, whole.probabilities);
}

TEST(Timeline, AQuestionSeesOnlyWhatHappenedStrictlyBeforeIt) {
  const std::vector<Observation> requests = {{0, 0, 25}, {0, 10, 10}, {0, 20, 0}, {0, 21, 50}};
  std::vector<Question> questions = questions_about(requests);
  questions.push_back({{0, 100, 0}, 85});
  std::string events;
  const auto note = [&](char letter) {
    return [&events, letter](int64_t place, const Observation&) {
      events += fmt::format("{}{} ", letter, place);
    };
  };
  Timeline(requests, questions).replay(note('f'), note('q'), note('s'));
  EXPECT_EQ(events, "q0 s0 q1 s1 q4 q2 s2 f1 f2 q3 s3 f0 f3 ");
}

TEST(RecentValues, AgreeWithSortingEachWindow) {
  const std::vector<int> sizes = {1, 7, 40};
  RecentValues recent(sizes);
  std::vector<double> stream;
  Random random(1);
  for (int time = 0; time < 100; ++time) {
    recent.add(stream.emplace_back(random.below(12)));
    for (const RecentValues::Window& window : recent.windows()) {
      std::vector<double> last(stream.end() - std::min(window.size, stream.size()), stream.end());
      ASSERT_NEAR(window.quantile(0.9), quantile(last, 0.9), 1e-12);
    }
  }
}

TEST(Scoring, MatchesFiguresWorkedOutOnPaper) {
  const std::vector<Observation> requests = {{0, 0, 10'000}, {0, 1, 20'000}, {0, 2, 0}};
  const std::vector<double> predictions = {12, 12, 15, 20, 1, 2};
  const auto scores = score(Timeline(requests), predictions, std::vector{0.5, 0.9}, {0, 3});
  EXPECT_DOUBLE_EQ(scores[0].pinball_ms, (1 + 2.5 + 0.5) / 3);
  EXPECT_DOUBLE_EQ(scores[0].coverage, 2.0 / 3);
  EXPECT_DOUBLE_EQ(scores[0].mae_ms, 8.0 / 3);
  EXPECT_DOUBLE_EQ(scores[0].mape, (0.2 + 0.25) / 2);
  EXPECT_DOUBLE_EQ(scores[1].pinball_ms, 0.4 / 3);
  EXPECT_DOUBLE_EQ(scores[1].coverage, 1);
}

TEST(Scoring, BaselinesKnowOnlyTheTrainingPartAndFinishedRequests) {
  const Traces traces = steady(100, kSecond, [](int number) { return 1000 * (number + 1); });
  const Settings settings{.quantiles = {0.5}};
  const Schema schema = learn_schema(traces, 60, {}, settings);
  const Timeline timeline(observations_of(traces, schema));
  EXPECT_EQ(constant_baseline(timeline, schema)[99], 30.5);
  const std::vector<double> rolling = rolling_baseline(timeline, schema, settings.quantiles, std::vector{20});
  EXPECT_EQ(rolling[4], 30.5);
  EXPECT_EQ(rolling[5], 3);
  EXPECT_EQ(rolling[99], 89.5);
  EXPECT_THAT(best_rolling_windows(timeline, schema, settings.quantiles, {60, 80}), ElementsAre(20));
}

TEST(Split, IsSixtyTwentyTwentyAndNeedsEnough) {
  const Split split(4483);
  EXPECT_EQ(split.training.end, 2689);
  EXPECT_EQ(split.validation.size(), 897);
  EXPECT_EQ(split.test.size(), 897);
  EXPECT_THAT(error_of([] { Split{kFewestTraces - 1}; }), testing::HasSubstr("too few traces"));
}

TEST(Calibration, BringsABiasedAndCrossingNetworkToItsCoverage) {
  Random random(2);
  const Traces traces =
      steady(6000, kSecond, [&](int) { return std::llround(5000 * std::exp(random.normal())); });
  const Settings settings{.quantiles = {0.5, 0.9}};
  const Schema schema = learn_schema(traces, 6000, {}, settings);
  const Timeline timeline(observations_of(traces, schema));
  std::vector<float> outputs;
  for (int request = 0; request < 6000; ++request) outputs.insert(outputs.end(), {0.6F, 0.4F});
  const std::vector<double> predictions =
      Calibration(settings, schema)
          .apply(timeline.questions(), Dataset(timeline, {}, schema, settings, {}), outputs);
  for (int request = 0; request < 6000; ++request)
    ASSERT_LE(predictions[2 * request], predictions[2 * request + 1]);
  const auto scores = score(timeline, predictions, settings.quantiles, {3000, 6000});
  EXPECT_NEAR(scores[0].coverage, 0.5, 0.01);
  EXPECT_NEAR(scores[1].coverage, 0.9, 0.01);
}

TEST(Calibration, LeavesANetworkThatIsRightAlmostAlone) {
  constexpr int kCount = 12'000;
  Random random(7);
  std::vector<double> levels;
  const Traces traces = steady(kCount, kSecond, [&](int) {
    return std::llround(5000 * std::exp(levels.emplace_back(random.normal()) + 0.3 * random.normal()));
  });
  const Settings settings{.quantiles = {0.5}};
  const Schema schema = learn_schema(traces, kCount, {}, settings);
  const Timeline timeline(observations_of(traces, schema));
  const Dataset data(timeline, {}, schema, settings, {});
  std::vector<float> outputs;
  std::vector<double> true_ms;
  for (const auto& [row, level] : std::views::zip(data.rows(), levels)) {
    outputs.push_back(
        static_cast<float>(row.scale.standard(std::log(true_ms.emplace_back(5 * std::exp(level))))));
  }
  const auto loss = [&](const std::vector<double>& ms) {
    return score(timeline, ms, settings.quantiles, {kCount / 2, kCount})[0].pinball_ms;
  };
  EXPECT_LT(loss(Calibration(settings, schema).apply(timeline.questions(), data, outputs)),
            1.02 * loss(true_ms));
}

TEST(Dataset, TimeKeepsItsHourOfTheDayAndStaysInTheTrainingPeriod) {
  constexpr int64_t kHour = 3600 * kSecond;
  const Schema schema = learn_schema(steady(60, kHour, [](int) { return 1000; }), 60, {}, {});
  ASSERT_TRUE(schema.uses_time);
  std::vector<Observation> requests;
  for (const int64_t hours : {-25, 7, 59, 60, 59 + 24, 24 * 365 + 5})
    requests.push_back({0, (1 + hours) * kHour, 1});
  const Dataset data(Timeline(requests), {}, schema, {}, {});
  std::vector<float> hours;
  for (const Dataset::Row& row : data.rows()) hours.push_back(row.hours);
  EXPECT_THAT(hours, ElementsAre(23, 7, 59, 36, 59, 53));
}

TEST(Dataset, GroupsShareReadingsAndAMissingOneIsFlagged) {
  const Traces traces = steady(6, 10 * kSecond, [](int) { return 1000; });
  const MetricSeries cpu({{15 * kSecond, 2}, {30 * kSecond, 4}, {45 * kSecond, NAN}});
  const Metrics metrics(Metrics::Table{{"shop", {{"cpu", cpu}}}});
  const Schema schema = learn_schema(traces, 6, metrics, {});
  const Dataset data(Timeline(observations_of(traces, schema)), metrics, schema, {.encoder = Encoder::kEdge},
                     {});
  const std::vector<Group> groups = data.groups(data.everything());
  ASSERT_EQ(groups.size(), 3);
  EXPECT_THAT(groups[0].requests, ElementsAre(0, 4, 5));
  EXPECT_THAT(groups[1].requests, ElementsAre(1, 2));
  const float low = std::asinh(-1 / 1.15F);
  EXPECT_THAT(
      data.readings().to_vector(),
      Pointwise(testing::FloatNear(1e-6), std::vector<float>{0, 0, 0, 0, 0, 0, low, 1, 0, 0, -low, 1}));
}

TEST(Dataset, AShareCountsForMoreAsItFills) {
  const Traces traces = steady(3, 10 * kSecond, [](int) { return 1000; });
  const MetricSeries cpu({{5 * kSecond, 0.1}, {15 * kSecond, 0.5}, {25 * kSecond, 0.9}});
  const Metrics metrics(Metrics::Table{{"shop", {{"cpu", cpu}}}});
  const Schema schema = learn_schema(traces, 3, metrics, {});
  const std::vector<float> inputs =
      Dataset(Timeline(observations_of(traces, schema)), metrics, schema, {.encoder = Encoder::kEdge}, {})
          .readings()
          .to_vector();
  EXPECT_LT(inputs[6], 0);
  EXPECT_EQ(inputs[10], 0);
  EXPECT_GT(inputs[14], -2 * inputs[6]);
}

TEST(Calibration, HoldsAWildNetworkNearWhatWasSeen) {
  const Traces traces = steady(50, kSecond, [](int number) { return 1000 + 250 * (number % 5); });
  const Settings settings{.quantiles = {0.9}};
  const Schema schema = learn_schema(traces, 50, {}, settings);
  const Timeline timeline(observations_of(traces, schema));
  const Dataset data(timeline, {}, schema, settings, {});
  EXPECT_NEAR(Calibration(settings, schema).apply(timeline.questions(), data, std::vector(50, 40.0F)).back(),
              10, 1e-3);
}

TEST(Schema, AGiantTraceCountsButIsNotEncoded) {
  TestTrace giant = {{"root", "", "shop", 1, 10}};
  for (size_t call = 0; call < kMaxEncodedSpans; ++call)
    giant.push_back({std::to_string(call + 1), "root", "db", 2, 3});
  const Schema schema = learn_schema(assemble({giant}), 1, {}, {});
  EXPECT_EQ(schema.apis[0].requests, 1);
  ASSERT_EQ(schema.catalog.pert_variants.size(), 1);
  EXPECT_EQ(schema.catalog.pert_variants[0].size(), 1);
}

}  // namespace
}  // namespace tailgrad::pert
