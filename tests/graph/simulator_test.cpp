#include "graph/simulator/simulator.h"

#include "graph/history.h"
#include "graph/simulator/recording.h"
#include "graph/simulator/shared_cores.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

Scenario social_network(double duration_s) {
  Scenario scenario = built_in_scenario("social-network");
  scenario.duration_s = duration_s;
  return scenario;
}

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

// Under processor sharing the mean time is work / (1 - load), however the work is distributed.
TEST(Simulator, OneQueueAgreesWithTheory) {
  const Scenario queue = {.services = {{"server"}},
                          .apis = {{1, {"server", "get", 10}}},
                          .duration_s = 2000,
                          .requests_per_s = 40,
                          .load_period_s = 1,
                          .scrape_interval_s = 10};
  double total_ms = 0;
  const Simulation simulation = simulate(queue, 20'000, 1, [&](std::span<const SimulatedSpan> spans) {
    total_ms += static_cast<double>(spans[0].duration_us) / 1000;
  });
  const double load = static_cast<double>(simulation.requests) / queue.duration_s * 0.010;
  const Scrape& last = simulation.scrapes[0].back();
  EXPECT_NEAR(last.cpu_seconds / (static_cast<double>(last.time_us) / 1e6), load, 0.005);
  EXPECT_NEAR(total_ms / 20'000, 10 / (1 - load), 0.5);
}

TEST(Simulator, ItsFilesReadBackAndTheirCpuExplainsLatency) {
  const ScratchFolder folder;
  const Recording recording = record_simulation(social_network(1500), 1500, 0, folder.path(), [](int64_t) {});
  const Traces traces = traces_at(recording.traces_folder);
  EXPECT_EQ(traces.requests.size(), 1500);
  EXPECT_EQ(traces.spans, recording.spans);
  EXPECT_EQ(traces.catalog.apis.size(), 3);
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
  std::vector<double> idle;
  std::vector<double> busy;
  for (size_t rank = 0; rank < by_cpu.size() / 4; ++rank) {
    idle.push_back(by_cpu[rank].second);
    busy.push_back(by_cpu.rbegin()[static_cast<ptrdiff_t>(rank)].second);
  }
  EXPECT_GT(quantile(busy, 0.5), 1.3 * quantile(idle, 0.5));
}

TEST(Simulator, TheSeedDecidesEveryByte) {
  const auto bytes = [](uint64_t seed) {
    const ScratchFolder folder;
    record_simulation(social_network(60), 20, seed, folder.path(), [](int64_t) {});
    return read_file(folder / "traces/00000.json") + read_file(folder / "metrics/cpu.json");
  };
  EXPECT_TRUE(bytes(1) == bytes(1));
  EXPECT_FALSE(bytes(1) == bytes(2));
}

TEST(Simulator, RunsForLongerIfItHasTooFewRequests) {
  int traces = 0;
  simulate(social_network(1), 500, 0, [&](std::span<const SimulatedSpan>) { ++traces; });
  EXPECT_EQ(traces, 500);
}

TEST(Simulator, AFailedRunLeavesNothing) {
  const ScratchFolder folder;
  EXPECT_THROW(record_simulation(social_network(60), 1200, 0, folder.path(),
                                 [](int64_t done) { require(done < 1100, "stop"); }),
               Error);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace tailgrad
