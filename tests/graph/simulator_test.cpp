#include "graph/simulator/simulator.h"

#include <ranges>

#include "base/threads.h"
#include "graph/history.h"
#include "graph/simulator/recording.h"
#include "graph/simulator/sampled.h"
#include "graph/simulator/shared_cores.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using Engine = Scenario::Engine;
using SimulatedTrace = std::vector<SimulatedSpan>;

Scenario shortened(std::string_view name, double duration_s) {
  Scenario scenario = built_in_scenario(name);
  scenario.duration_s = duration_s;
  return scenario;
}

// Points into its scenario.
struct Observed {
  explicit Observed(const Scenario& scenario, int64_t count = 4000)
      : simulation(simulate(scenario, count, 1, [&](std::span<const SimulatedSpan> spans) {
          traces.emplace_back(spans.begin(), spans.end());
          latencies_ms.push_back(static_cast<double>(spans[0].duration_us) / 1000);
        })) {}

  template <class Items, class Member>
  static double mean(const Items& items, Member member) {
    return std::ranges::fold_left(items | std::views::transform(member), 0.0, std::plus()) /
           static_cast<double>(std::size(items));
  }
  double mean_ms() const { return mean(latencies_ms, std::identity()); }
  double mean_spans() const { return mean(traces, &SimulatedTrace::size); }
  double cpu(size_t service) const { return mean(simulation.scrapes[service], &Scrape::cpu); }

  std::vector<SimulatedTrace> traces;
  std::vector<double> latencies_ms;
  Simulation simulation;
};

TEST(SharedCores, JobsBeyondTheCoresSlowAllOfThem) {
  SharedCores cores(2);
  cores.add(0, 2);
  cores.add(1, 4);
  cores.add(2, 4);
  EXPECT_DOUBLE_EQ(cores.next_finish(), 3);
  cores.advance(3);
  EXPECT_EQ(cores.take_finished(), 0);
  EXPECT_DOUBLE_EQ(cores.next_finish(), 5);
  EXPECT_DOUBLE_EQ(cores.busy_core_seconds(), 6);
}

class EachEngine : public testing::TestWithParam<Engine> {
 protected:
  // A front that does no work and makes these calls, 40 times a second.
  static Scenario calling(std::vector<Scenario::Service> services,
                          std::vector<std::vector<Scenario::Step>> stages) {
    services.push_back({"front"});
    return {.services = std::move(services),
            .apis = {{1, {"front", "get", 0, std::move(stages)}}},
            .duration_s = 1000,
            .requests_per_s = 40,
            .scrape_interval_s = 10,
            .load_drift = 0,
            .engine = GetParam()};
  }

  static constexpr double kRoundTripMs = 0.3;
};
INSTANTIATE_TEST_SUITE_P(Simulator, EachEngine, testing::Values(Engine::kEvents, Engine::kSampled),
                         [](const auto& info) {
                           return info.param == Engine::kEvents ? "events" : "sampled";
                         });

// Under processor sharing the mean time is that of M/M/k, however the work is distributed.
TEST_P(EachEngine, AQueueAgreesWithTheory) {
  const Scenario one_core = calling({{.name = "server", .background_cores = 0.1}}, {{{"server", "get", 10}}});
  const Observed one(one_core, 30'000);
  EXPECT_NEAR(one.cpu(0), 0.5, 0.005);
  EXPECT_NEAR(one.mean_ms() - kRoundTripMs, 10 / (1 - 0.5), 0.5);

  const Scenario two_cores = with_capacity(one_core, "server", 2);
  const Observed two(two_cores, 30'000);
  EXPECT_NEAR(two.cpu(0), 0.25, 0.003);
  EXPECT_NEAR(two.mean_ms() - kRoundTripMs, 10 / (1 - 0.25 * 0.25), 0.15);

  const Scenario half_a_core = calling({{.name = "server", .cores = 0.5}}, {{{"server", "get", 5}}});
  EXPECT_NEAR(Observed(half_a_core, 30'000).mean_ms() - kRoundTripMs, 10 / (1 - 0.4), 0.5);
}

TEST_P(EachEngine, StagesAddUpParallelCallsOverlapAndDetachedOnesAreFree) {
  const auto mean_ms = [](std::vector<std::vector<Scenario::Step>> stages) {
    return Observed(calling({{.name = "server", .cores = 64}}, std::move(stages))).mean_ms();
  };
  const Scenario::Step call = {"server", "get", 10};
  const Scenario::Step detached = {.service = "server", .operation = "log", .work_ms = 50, .detached = true};
  EXPECT_NEAR(mean_ms({{call}, {call}}), 2 * (10 + kRoundTripMs), 0.4);
  // The mean of the larger of two log-normal draws.
  EXPECT_NEAR(mean_ms({{call, call}}), 10 * (1 + std::erf(kWorkSpread / 2)) + kRoundTripMs, 0.3);
  EXPECT_NEAR(mean_ms({{call, detached}}), 10 + kRoundTripMs, 0.3);
}

TEST_P(EachEngine, ACacheThatLosesEntriesLoadsItsDatabase) {
  Scenario scenario = calling({{"db"}, {.name = "cache", .hit_rate = 0.8}},
                              {{{.service = "db", .operation = "find", .work_ms = 10, .on_miss = "cache"}}});
  const Observed warm(scenario);
  EXPECT_NEAR(warm.mean_spans(), 1.2, 0.03);
  EXPECT_NEAR(warm.cpu(0), 0.4 * 0.2, 0.005);
  scenario.services[1].faults = {{.duration_s = 2000, .cache_loss = 0.5}};
  const Observed cold(scenario);
  EXPECT_NEAR(cold.mean_spans(), 1.6, 0.03);
  EXPECT_NEAR(cold.cpu(0), 0.4 * 0.6, 0.005);
  EXPECT_LT(cold.simulation.scrapes[1][5].memory, warm.simulation.scrapes[1][5].memory - 0.2);
}

TEST_P(EachEngine, ErrorsAreRetriedAndAddLoad) {
  const Scenario scenario =
      calling({{.name = "server", .faults = {{.duration_s = 2000, .errors = 0.5}}}},
              {{{.service = "server", .operation = "get", .work_ms = 5, .retries = 2}}});
  const Observed observed(scenario);
  EXPECT_NEAR(observed.mean_spans(), 1 + 1.75, 0.05);
  EXPECT_NEAR(observed.cpu(0), 0.2 * 1.75, 0.005);
}

TEST_P(EachEngine, ACallerGivesUpAtItsTimeoutWhileTheCalleeWorksOn) {
  const Scenario scenario =
      calling({{.name = "server", .cores = 64}},
              {{{.service = "server", .operation = "get", .work_ms = 200, .timeout_ms = 5, .retries = 1}}});
  for (const SimulatedTrace& trace : Observed(scenario, 100).traces) {
    ASSERT_EQ(trace.size(), 3);
    EXPECT_NEAR(trace[0].duration_us, 10'000, 1);
    EXPECT_NEAR(trace[2].start_us - trace[1].start_us, 5000, 1);
    EXPECT_GT(trace[1].duration_us, 10'000);
  }
}

TEST_P(EachEngine, ReplicasShareTheCallsByWeight) {
  const Scenario scenario = calling({{.name = "server", .replicas = {{"v1", 1, 0, 3}, {"v2", 2, 0, 1}}}},
                                    {{{"server", "get", 10}}});
  const Observed observed(scenario);
  EXPECT_NEAR(
      Observed::mean(observed.traces, [](const auto& trace) { return trace[1].replica->version == "v1"; }),
      0.75, 0.02);
  EXPECT_NEAR(observed.cpu(0), (0.3 + 0.2) / 2, 0.005);
}

TEST_P(EachEngine, TheRhythmAndAFaultShowInTheCpuOnTime) {
  Scenario scenario =
      calling({{.name = "server", .faults = {{.duration_s = 100, .at_s = 700, .background_cores = 0.3}}}},
              {{{"server", "get", 5}}});
  scenario.rhythm = {1, 1, 3, 3};
  scenario.load_period_s = 1200;
  const Observed observed(scenario, 1);
  const auto cpu = [&](size_t from_s) {
    return Observed::mean(std::span(observed.simulation.scrapes[0]).subspan(from_s / 10, 10), &Scrape::cpu);
  };
  EXPECT_NEAR(cpu(100), 0.1, 0.015);
  EXPECT_NEAR(cpu(600), 0.3, 0.015);
  EXPECT_NEAR(cpu(700), 0.6, 0.015);
  EXPECT_NEAR(cpu(800), 0.3, 0.015);
}

TEST(Simulator, TheSampledEngineGivesTheEventEnginesQuantiles) {
  Scenario scenario = shortened("social-network", 300);
  scenario.rhythm = {};
  scenario.load_drift = 0;
  scenario.requests_per_s = 200;
  Observed sampled(scenario, 40'000);
  scenario.engine = Engine::kEvents;
  Observed events(scenario, 40'000);
  for (const double level : {0.5, 0.95, 0.99}) {
    const double ratio = quantile(sampled.latencies_ms, level) / quantile(events.latencies_ms, level);
    fmt::print("level {}: sampled over events is {:.3f}\n", level, ratio);
    EXPECT_NEAR(ratio, 1, 0.1);
  }
  for (size_t service = 0; service < scenario.services.size(); ++service)
    EXPECT_NEAR(sampled.cpu(service), events.cpu(service), 0.02) << scenario.services[service].name;
}

TEST(Simulator, TheTrueQuantilesCoverTheirShares) {
  Scenario scenario = built_in_scenario("social-network");
  scenario.scrape_interval_s = 3600;  // Fewer moments to work out.
  constexpr int64_t kTraces = 40'000;
  const SampledRun run(scenario, kTraces, 3);
  std::array<double, 3> covered{};
  std::vector<double> p95s;
  run.traces(0, kTraces, true, [&](const SampledTrace& trace) {
    const SimulatedSpan& root = trace.spans[0];
    for (size_t level = 0; level < covered.size(); ++level)
      covered[level] +=
          static_cast<double>(root.duration_us) <= 1000 * trace.truth_ms[level] ? 1.0 / kTraces : 0;
    if (root.step != &scenario.apis[0].root) return;
    if (p95s.size() % 5000 == 0) {
      EXPECT_EQ(run.true_quantiles_ms(0, root.start_us), trace.truth_ms);
    }
    p95s.push_back(trace.truth_ms[1]);
  });
  EXPECT_NEAR(covered[0], 0.5, 0.01);
  EXPECT_NEAR(covered[1], 0.95, 0.004);
  EXPECT_NEAR(covered[2], 0.99, 0.002);
  EXPECT_GT(quantile(p95s, 0.9), 2 * quantile(p95s, 0.1));
  EXPECT_THROW(run.true_quantiles_ms(0, scenario.start_us - 1), Error);
}

TEST(Simulator, ThinningKeepsTheTimeSpanAndTheMetrics) {
  const Scenario scenario = shortened("social-network", 3600);
  const Observed few(scenario, 200);
  const Observed many(scenario, 2000);
  EXPECT_EQ(few.traces.size(), 200);
  EXPECT_GT(few.traces.back()[0].start_us - few.traces.front()[0].start_us, 3400 * kSecond);
  EXPECT_EQ(few.cpu(0), many.cpu(0));
  EXPECT_THAT(error_of([&] { Observed(scenario, 1'000'000); }), testing::HasSubstr("requests to trace"));
}

TEST(Simulator, SlowItsFilesReadBackAndTheirCpuExplainsLatency) {
  Scenario week = built_in_scenario("social-network");
  week.scrape_interval_s = 240;
  for (const Scenario& scenario : {shortened("small-social-network", 1500), week}) {
    const ScratchFolder folder;
    const Recording recording = record_simulation(scenario, 1500, 0, folder.path(), [](int64_t) {});
    const Traces traces = traces_at(recording.traces_folder);
    EXPECT_EQ(traces.requests.size(), 1500);
    EXPECT_EQ(traces.spans, recording.spans);
    EXPECT_EQ(traces.catalog.apis.size(), 3);
    EXPECT_EQ(traces.catalog.services.size(), scenario.services.size());
    EXPECT_GT(traces.catalog.pert_variants.size(), traces.catalog.span_variants.size());
    EXPECT_TRUE(traces.dropped.empty() && traces.repaired.empty());

    const Metrics metrics = read_metrics(std::vector{folder.path()}, traces.catalog.services);
    std::vector<std::pair<double, double>> by_cpu;
    for (const Request& request : traces.requests) {
      if (traces.catalog.api_operation(request.api) != "GET /home-timeline") continue;
      by_cpu.emplace_back(metrics.series("post-storage", "cpu").before(request.start_us).value(),
                          request.latency_ms());
    }
    std::ranges::sort(by_cpu);
    EXPECT_LE(by_cpu.back().first, 1);
    std::vector<double> idle;
    std::vector<double> busy;
    for (size_t rank = 0; rank < by_cpu.size() / 4; ++rank) {
      idle.push_back(by_cpu[rank].second);
      busy.push_back(by_cpu.rbegin()[static_cast<ptrdiff_t>(rank)].second);
    }
    EXPECT_GT(quantile(busy, 0.5), 1.3 * quantile(idle, 0.5));
  }
}

TEST(Simulator, ANameWithABackslashReadsBackFromJaegersJson) {
  Scenario scenario = shortened("small-social-network", 60);
  for (auto& api : scenario.apis) api.root.operation = "C:\\new";
  const ScratchFolder folder;
  const Recording recording = record_simulation(scenario, 20, 0, folder.path(), [](int64_t) {});
  EXPECT_TRUE(std::filesystem::exists(recording.traces_folder / "00000.json"));
  EXPECT_EQ(traces_at(recording.traces_folder).catalog.api_operation(0), "C:\\new");
}

TEST(Simulator, AlibabaHasThePapersSize) {
  const Scenario scenario = shortened("alibaba", 300);
  EXPECT_EQ(scenario.services.size(), 20'000);
  EXPECT_EQ(scenario.apis.size(), 65);
  const Observed observed(scenario);
  EXPECT_NEAR(observed.mean_spans(), 40, 2);
  EXPECT_NEAR(std::ranges::count(observed.simulation.scrapes, 10, &std::vector<Scrape>::size), 1300, 50);
}

TEST(Simulator, TheSeedDecidesEveryByteOnAnyThreads) {
  const auto bytes = [](std::string_view name, int64_t traces, uint64_t seed, int threads) {
    const ScratchFolder folder;
    set_thread_count(threads);
    record_simulation(shortened(name, 200), traces, seed, folder.path(), [](int64_t) {});
    set_thread_count(0);
    std::map<std::filesystem::path, std::string> files;
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder.path())) {
      if (file.is_regular_file()) files[file.path().lexically_relative(folder.path())] = read_file(file);
    }
    return files;
  };
  for (const auto& [name, traces] : {std::pair{"small-social-network", 20}, {"social-network", 6000}}) {
    EXPECT_TRUE(bytes(name, traces, 1, 1) == bytes(name, traces, 1, 2));
    EXPECT_FALSE(bytes(name, traces, 1, 1) == bytes(name, traces, 2, 1));
  }
}

TEST(Simulator, TheEventEngineRunsForLongerIfItHasTooFewRequests) {
  EXPECT_EQ(Observed(shortened("small-social-network", 1), 500).traces.size(), 500);
}

TEST(Simulator, AFailedRunLeavesNothing) {
  for (const char* name : {"small-social-network", "social-network"}) {
    const ScratchFolder folder;
    folder.write(".simulation.part/traces/00000.json", "what a killed run left");
    EXPECT_EQ(error_of([&] {
                record_simulation(shortened(name, 60), 1200, 0, folder.path(),
                                  [](int64_t done) { require(done < 1100, "stop"); });
              }),
              "stop");
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

}  // namespace
}  // namespace tailgrad
