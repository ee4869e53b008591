#include "ode/fluid/extract.h"

#include <gmock/gmock.h>

#include "graph/simulator/recording.h"
#include "graph/simulator/simulator.h"
#include "ode/fluid/fit.h"
#include "ode/fluid/optimize.h"
#include "tests/scratch_folder.h"

namespace tailgrad::fluid {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<Recording> read_all(const std::vector<std::string>& paths, const ReadSettings& settings = {}) {
  std::vector<Recording> recordings;
  for (const std::string& path : paths) recordings.push_back(read_recording(path, settings));
  return recordings;
}

// A simulation as plain CSV. `sample_rate` goes into its own column.
std::string as_csv(Scenario scenario, int64_t traces, double sample_rate = 1) {
  scenario.duration_s =
      static_cast<double>(traces) / sample_rate / scenario.requests_per_s + 2 * scenario.scrape_interval_s;
  std::string text =
      "trace_id,span_id,parent_id,service,operation,start_us,duration_us,zone,version,sample_rate\n";
  int trace = 0;
  simulate(scenario, traces, 1, [&](std::span<const SimulatedSpan> spans) {
    ++trace;
    for (int id = 0; const SimulatedSpan& span : spans) {
      const std::string version = span.replica != nullptr ? span.replica->version : "";
      text += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", trace, ++id,
                          span.parent < 0 ? "" : std::to_string(span.parent + 1), span.step->service,
                          span.step->operation, span.start_us, span.duration_us,
                          version == "v1" ? "edge" : "cloud", version, sample_rate);
    }
  });
  return text;
}

Scenario pool_of_two(double v1, double v2) {
  Scenario scenario =
      with_weights(built_in_scenario("face-detect"), {{"backend-v1", v1}, {"backend-v2", v2}});
  scenario.services[1].contention = 0;
  scenario.services[1].replicas[1].network_ms = 0;
  return scenario;
}

std::vector<std::string> replica_names(const Network& network) {
  std::vector<std::string> names;
  for (const int32_t queue : network.replicas()) names.push_back(network.queues[queue].name);
  return names;
}

double work_at(const Network& network, std::string_view queue) {
  const auto job_class = std::ranges::find(
      network.classes, queue,
      [&](const JobClass& one) -> std::string_view { return network.queues[one.queue].name; });
  return mean_of(job_class->service);
}

void expect_model_of_base(const Extraction& extraction, double tolerance) {
  const Measurement& base = extraction.measurements[extraction.base];
  const Prediction predicted =
      Model(extraction.network, Variant::fluid, 0, Device::cpu).predict(base.setting);
  EXPECT_NEAR(predicted.in_system / base.in_system, 1, tolerance);
  for (size_t i = 0; i < base.queues.size(); ++i) {
    EXPECT_NEAR(predicted.queues[i], base.queues[i], tolerance * base.queues[i] + 1e-4)
        << extraction.network.queues[i].name;
  }
}

TEST(Extract, FindsTheWorkAndTheProcessorsBehindProcessorSharing) {
  const ScratchFolder folder;
  const Extraction extraction =
      extract(read_all({folder.write("a.csv", as_csv(pool_of_two(0.95, 0.05), 3000))}));
  EXPECT_THAT(replica_names(extraction.network), ElementsAre("backend-v1", "backend-v2"));
  EXPECT_EQ(extraction.network.queues[0].processors, 4);
  EXPECT_NEAR(work_at(extraction.network, "backend-v1"), 0.160, 0.004);
  EXPECT_NEAR(extraction.network.base.rate, 14, 0.6);
  EXPECT_NEAR(extraction.network.base.shares[0], 0.95, 0.015);
  expect_model_of_base(extraction, 1e-3);
}

TEST(Extract, ScalesSampledTraces) {
  const ScratchFolder folder;
  const std::string path = folder.write("a.csv", as_csv(pool_of_two(0.95, 0.05), 1500, 0.1));
  const Extraction extraction = extract(read_all({path}), {.processors = {{"", 4}}});
  EXPECT_NEAR(extraction.network.base.rate, 14, 0.2);
  EXPECT_NEAR(work_at(extraction.network, "backend-v1"), 0.160, 0.006);
  expect_model_of_base(extraction, 0.01);
  EXPECT_NEAR(extract(read_all({path}, {.sample_rate = 0.2}), {.processors = {{"", 4}}}).network.base.rate, 7,
              0.1);
  EXPECT_THAT([&] { extract(read_all({path})); }, ThrowsMessage<Error>(HasSubstr("give --processors")));
}

TEST(Extract, TakesAReplicaThatTheBaseLacksFromOtherRecordings) {
  const ScratchFolder folder;
  const auto recordings = read_all({folder.write("a.csv", as_csv(pool_of_two(1, 0), 400)),
                                    folder.write("b.csv", as_csv(pool_of_two(1, 1), 600))});
  const Extraction extraction = extract(recordings, {.base = 0, .processors = {{"", 4}}});
  EXPECT_NEAR(extraction.network.base.shares[1], 0, 1e-12);
  EXPECT_NEAR(work_at(extraction.network, "backend-v2"), 0.128, 0.012);
}

TEST(Extract, GroupsReplicasAsItIsTold) {
  const ScratchFolder folder;
  const std::string path = folder.write("a.csv", as_csv(pool_of_two(1, 1), 100));
  EXPECT_THAT(replica_names(extract(read_all({path}, {"zone"})).network),
              ElementsAre("backend-cloud", "backend-edge"));
  EXPECT_EQ(extract(read_all({path}), {.groups = {{"backend-v2", "backend-v1"}}}).network.groups.at(0).name,
            "backend");
  const auto fails = [&](const ExtractSettings& settings, const char* text) {
    EXPECT_THAT([&] { extract(read_all({path}), settings); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  fails({.groups = {{"backend-v1", "backend-v9"}}}, "backend-v9, which is in no recording");
  fails({.processors = {{"cache", 2}}}, "cache, which is in no recording");
}

// Two instances of `shop`. Only pod-b calls `stock`, and `tax` at the same time; `stock` takes longer.
TEST(Extract, FollowsEachReplicasOwnCallsAndTheCriticalPath) {
  std::string text = "trace_id,span_id,parent_id,service,operation,start_us,duration_us,instance,kind\n";
  for (int trace = 1; trace <= 400; ++trace) {
    const auto add = [&](const char* ids, const char* service, int start_ms, int ms, const char* rest) {
      text += fmt::format("{},{},{},op,{},{},{}\n", trace, ids, service,
                          1'000'000LL * trace + 1000 * start_ms, 1000 * ms, rest);
    };
    add("1,", "shop", 0, trace % 4 == 0 ? 50 : 10, trace % 4 == 0 ? "pod-b,server" : "pod-a,server");
    if (trace % 4 != 0) continue;
    add("2,1", "shop", 4, 40, "pod-b,client");
    add("3,2", "stock", 900, 30, ",server");  // Its clock is far off.
    add("4,1", "tax", 5, 20, ",server");
  }
  const ScratchFolder folder;
  const Extraction extraction = extract(read_all({folder.write("a.csv", text)}), {.processors = {{"", 64}}});
  ASSERT_THAT(replica_names(extraction.network), ElementsAre("pod-a", "pod-b"));
  expect_model_of_base(extraction, 1e-3);
  const Prediction predicted =
      Model(extraction.network, Variant::fluid, 0, Device::cpu).predict({10, {0.2, 0.8}});
  // pod-a, pod-b, stock, tax and the delay to stock.
  EXPECT_THAT(predicted.queues,
              testing::Pointwise(testing::DoubleNear(1e-3), {0.02, 0.08, 0.24, 0.16, 0.08}));
  EXPECT_NEAR(predicted.in_system, 2 * 0.010 + 8 * 0.050, 1e-3);
}

TEST(Extract, RefusesSeveralSettingsInOneRecording) {
  const ScratchFolder folder;
  Scenario scenario = built_in_scenario("face-detect");
  scenario.settings = {scenario.settings[0], scenario.settings[4]};
  record_simulation(scenario, 300, 0, folder.path(), [](int64_t) {});
  EXPECT_THAT([&] { extract(read_all({folder.path()})); },
              ThrowsMessage<Error>(HasSubstr("a recording of its own")));
}

TEST(SlowFluid, ModelsAnApplicationWithSeveralApisAndParallelCalls) {
  const ScratchFolder folder;
  Scenario scenario = built_in_scenario("small-social-network");
  scenario.duration_s = 0;
  const auto written = record_simulation(scenario, 3000, 0, folder.path(), [](int64_t) {});
  expect_model_of_base(extract(read_all({written.traces_folder})), 0.01);
}

TEST(SlowFluid, TheSimulatorConfirmsTheWeightsForTwoGroupsOfThree) {
  const ScratchFolder folder;
  const Scenario shop = built_in_scenario("shop");
  const auto folders =
      record_simulation(shop, shop.default_traces, 0, folder.path(), [](int64_t) {}).setting_folders;
  const Extraction extraction = extract(read_all({folders.begin(), folders.end()}),
                                        {.processors = {{"", 1}, {"web", 2}, {"search", 2}}});
  const Network& network = extraction.network;
  ASSERT_EQ(network.groups.size(), 2);
  const auto model = fit(extraction).model;

  Goal goal{shop.requests_per_s, std::vector<double>(network.queues.size()), 0.95, 0.150, model->p95_error};
  for (const int32_t queue : network.replicas())
    goal.costs[queue] = std::array{12, 3, 1}[network.queues[queue].share % 3];
  const Optimum optimum = optimize(*model, goal);
  ASSERT_TRUE(optimum.feasible);
  std::map<std::string, double> weights;
  for (const int32_t queue : network.replicas())
    weights[network.queues[queue].name] = optimum.weights[network.queues[queue].share];

  std::vector<double> latencies;
  simulate(with_weights(shop, weights), 200'000, 7, [&](std::span<const SimulatedSpan> spans) {
    latencies.push_back(static_cast<double>(spans[0].duration_us) / 1e6);
  });
  std::ranges::sort(latencies);
  fmt::print("predicted p95 {:.4f} s, simulated {:.4f} s, margin {:.3f}\n", optimum.outcome.percentile,
             latencies[190'000], goal.margin);
  EXPECT_LE(latencies[190'000], goal.limit);
  EXPECT_GT(latencies[190'000], 0.85 * goal.limit);  // The limit binds.
}

}  // namespace
}  // namespace tailgrad::fluid
