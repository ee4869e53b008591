#include "nn/pert_gnn/what_if.h"

#include <cmath>

#include "nn/pert_gnn/training.h"
#include "tests/graph/fixtures.h"

namespace tailgrad::pert {
namespace {

struct Load {
  double noise = 0;  // Of the readings.
  double jitter = 0;
  double seconds_a_radian = 100;
  bool overloads = false;  // At times db is full, and far slower than the law says.
};

// web calls api.v2 and then db. Both CPUs follow one load, so only the spans tell that db is the bottleneck.
struct Bottleneck {
  explicit Bottleneck(const Load& shape = {}) {
    const auto [noise, jitter, seconds_a_radian, overloads] = shape;
    Random random(5);
    std::vector<TestTrace> spans;
    std::vector<MetricSeries::Sample> api, db;
    for (int64_t second = 1; second <= 1500; ++second) {
      const double load = 0.7 + 0.15 * std::sin(static_cast<double>(second) / seconds_a_radian) +
                          jitter * random.uniform(-1, 1);
      api.push_back({second * kSecond, load / 4 + noise * random.normal() / 4});
      const bool full = overloads && second % 300 < 40;
      db.push_back({second * kSecond, full ? 1 : load + noise * random.normal()});
      const auto work = [&](double ms, double busy) {
        return std::llround(1000 * ms / (1 - busy) * std::exp(0.2 * random.normal()));
      };
      const int64_t start = second * kSecond + 1;
      const int64_t middle = start + work(10, load / 4);
      const int64_t end = middle + work(10, full ? 0.995 : load);
      spans.push_back({{"1", "", "web", start, end + 1000},
                       {"2", "1", "api.v2", start, middle},
                       {"3", "1", "db", middle, end}});
    }
    traces = assemble(spans);
    metrics = Metrics(
        Metrics::Table{{"api.v2", {{"cpu", MetricSeries(api)}}}, {"db", {{"cpu", MetricSeries(db)}}}});
  }

  Traces traces;
  Metrics metrics;
};

TEST(SlowWhatIf, NamesTheBottleneckAndPredictsItsReliefOutsideTheData) {
  const auto [traces, metrics] = Bottleneck();
  const Model model = train(traces, metrics, {.epochs = 10}).model;
  Readings busy = readings_at(model, {}, {}, model.memory.end_us);
  set_reading(busy, model.schema, "db.cpu", 0.8);
  set_reading(busy, model.schema, "api.v2.cpu", 0.2);
  const Response before = respond(model, busy, 0)[0];
  EXPECT_NEAR(before.quantiles_ms[0], 1 + 10 / 0.8 + 10 / 0.2, 5);
  EXPECT_EQ(before.drivers[0].service, "db");

  // The gradient agrees with a difference.
  std::array<double, 2> ends{};
  for (const int side : {0, 1}) {
    Readings moved = busy;
    set_reading(moved, model.schema, "db.cpu", 0.8 + (side - 0.5) * before.drivers[0].step);
    ends[side] = respond(model, moved, 0)[0].quantiles_ms[0];
  }
  EXPECT_NEAR(before.drivers[0].ms / (ends[1] - ends[0]), 1, 0.1);

  Readings relieved = busy;
  scale_capacity(relieved, model.schema, "db", 2);
  EXPECT_NEAR(respond(model, relieved, 0)[0].quantiles_ms[0] / (1 + 10 / 0.8 + 10 / 0.6), 1, 0.15);
  EXPECT_THAT(extrapolations(busy, relieved, model.schema),
              testing::ElementsAre(testing::StartsWith("db.cpu at 0.4 is outside the 0.55 to 0.85")));
  EXPECT_THAT(error_of([&] { set_reading(busy, model.schema, "db.disk", 1); }),
              testing::HasSubstr("no metric 'db.disk'. It has cpu for"));
  EXPECT_THAT(error_of([&] { scale_capacity(busy, model.schema, "web", 2); }),
              testing::HasSubstr("no CPU metric of 'web'"));
}

TEST(SlowWhatIf, PredictsAReliefToAFifthDespiteOverloadInTraining) {
  const auto [traces, metrics] = Bottleneck({.overloads = true});
  const Model model = train(traces, metrics, {.epochs = 30}).model;
  Readings relieved = readings_at(model, {}, {}, model.memory.end_us);
  set_reading(relieved, model.schema, "api.v2.cpu", 0.175);
  set_reading(relieved, model.schema, "db.cpu", 0.3);
  EXPECT_NEAR(respond(model, relieved, 0)[0].quantiles_ms[0] / (1 + 10 / 0.825 + 10 / 0.7), 1, 0.2);
}

TEST(Readings, AreAveragedIfTheirJitterIsNoiseButNotIfTheSpansFollowIt) {
  const auto averages = [](const Bottleneck& data) {
    return learn_schema(data.traces, data.traces.requests.size(), data.metrics, {}).averages_readings;
  };
  EXPECT_TRUE(averages(Bottleneck({.noise = 0.08, .seconds_a_radian = 300})));
  EXPECT_FALSE(averages(Bottleneck({.jitter = 0.1, .seconds_a_radian = 300})));
}

TEST(Readings, AnAverageFollowsAJumpAtOnce) {
  std::vector<MetricSeries::Sample> samples;
  for (int second = 0; second < 100; ++second)
    samples.push_back({second * kSecond, second % 2 == 0 ? 0.28 : 0.32});
  samples.push_back({100 * kSecond, 0.9});
  const MetricSeries series(samples);
  SteadyReader reader(series, true);
  EXPECT_NEAR(reader.before(100 * kSecond), 0.3, 0.002);
  EXPECT_EQ(reader.before(101 * kSecond), 0.9);
  EXPECT_TRUE(std::isnan(reader.before(kMicrosPerDay)));
}

}  // namespace
}  // namespace tailgrad::pert
