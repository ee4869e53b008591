#include <cmath>
#include <numbers>

#include "graph/simulator/in_memory.h"
#include "graph/times.h"
#include "nn/model_file.h"
#include "nn/pert_gnn/training.h"
#include "tests/graph/fixtures.h"

namespace tailgrad::pert {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Settings small(Settings settings = {}) {
  settings.width = 8;
  settings.layers = 1;
  settings.exact_nodes = settings.training_nodes = settings.prediction_nodes =
      settings.path_prediction_nodes = 150;
  settings.epochs = 2;
  settings.batch_size = 64;
  return settings;
}

const SimulatedData& simulated() {
  static const SimulatedData data = simulated_data(400, 90, /*seed=*/4);
  return data;
}

Traces part_of(const Traces& traces, int64_t begin, int64_t end) {
  Traces part = traces;
  part.requests.assign(traces.requests.begin() + begin, traces.requests.begin() + end);
  return part;
}

// Every reading from this time on is different, and there is a new feature.
Metrics changed_from(const Metrics& metrics, int64_t time_us) {
  Metrics::Table table;
  for (const auto& [service, by_feature] : metrics.by_service()) {
    for (const auto& [feature, series] : by_feature) {
      std::vector<MetricSeries::Sample> samples = series.changes();
      std::erase_if(samples, [&](const auto& sample) { return sample.time_us >= time_us; });
      samples.push_back({time_us, 99});
      table[service][feature] = MetricSeries(samples);
    }
    table[service]["a_new_feature"] = MetricSeries({{time_us, 1}});
  }
  return Metrics(table);
}

class EachPreset : public testing::TestWithParam<bool> {
 protected:
  Settings settings_ = small(GetParam() ? paper_settings() : Settings());
};
INSTANTIATE_TEST_SUITE_P(Model, EachPreset, testing::Bool(),
                         [](const auto& info) { return info.param ? "paper" : "default"; });

// Through all of train(), so that scales, vocabularies, mixtures and offsets are covered too.
TEST_P(EachPreset, NothingLooksAhead) {
  const auto& [traces, metrics] = simulated();
  settings_.refit = false;
  const Evaluation before = train(traces, metrics, settings_).test;
  const int64_t pivot = before.range.begin + 30;

  Traces changed = traces;
  Catalog& catalog = changed.catalog;
  catalog.services.emplace_back("newcomer");
  catalog.operations.push_back({static_cast<int32_t>(catalog.services.size()) - 1, "call"});
  const auto operation = static_cast<int32_t>(catalog.operations.size()) - 1;
  catalog.apis.push_back(operation);
  const CallTree tree = {{.operation = operation}, {.operation = operation, .parent = 0, .returned = 1}};
  catalog.pert_variants.push_back(tree);
  catalog.span_variants.push_back(tree);
  for (int64_t place = pivot; place < std::ssize(changed.requests); ++place) {
    Request& request = changed.requests[place];
    request.latency_us = place % 2 == 0 ? 0 : 50 * request.latency_us;
    request.pert_variant = static_cast<int32_t>(catalog.pert_variants.size()) - 1;
    request.span_variant = static_cast<int32_t>(catalog.span_variants.size()) - 1;
    if (place > pivot) request.start_us += place;
    if (place > pivot && place % 3 == 0) request.api = static_cast<int32_t>(catalog.apis.size()) - 1;
  }
  const Evaluation after =
      train(changed, changed_from(metrics, traces.requests[pivot].start_us), settings_).test;

  const int64_t same = 3 * (pivot + 1 - before.range.begin);
  for (int64_t at = 0; at < same; ++at) ASSERT_EQ(after.predictions_ms[at], before.predictions_ms[at]) << at;
  EXPECT_NE(after.predictions_ms[same], before.predictions_ms[same]);
}

TEST_P(EachPreset, AHorizonHidesRequestsAndMetricsFromTheModelAndTheBaselines) {
  const auto& [traces, metrics] = simulated();
  constexpr int64_t kPivot = 350;
  constexpr int64_t kHorizon = 5 * kSecond;
  const Model model = train(part_of(traces, 0, 200), metrics, settings_).model;
  const int64_t asked_us = traces.requests[kPivot].start_us - kHorizon;
  Traces changed = part_of(traces, 0, kPivot + 1);
  for (Request& request : std::span(changed.requests).first(kPivot)) {
    if (request.end_us() >= asked_us) request.latency_us *= 3;
  }
  const Metrics changed_metrics = changed_from(metrics, asked_us);
  for (const int64_t horizon_us : {kHorizon, kHorizon / 5}) {
    const Evaluation before = evaluate_parts(model, traces, metrics, {{kPivot, kPivot + 1}}, horizon_us)[0];
    const Evaluation after =
        evaluate_parts(model, changed, changed_metrics, {{kPivot, kPivot + 1}}, horizon_us)[0];
    EXPECT_EQ(before.stale_requests, 0);
    EXPECT_EQ(after.predictions_ms == before.predictions_ms, horizon_us == kHorizon);
    EXPECT_EQ(after.rolling[1].pinball_ms == before.rolling[1].pinball_ms, horizon_us == kHorizon);
  }
}

TEST_P(EachPreset, ASeedDecidesEveryByteAndALoadedModelPredictsTheSame) {
  const auto& [traces, metrics] = simulated();
  const ScratchFolder folder;
  if (settings_.encoder != Encoder::kDag) settings_.alpha = 0.5;
  const auto bytes_of = [&](const Model& model) {
    save(folder / "model", model);
    return read_file(folder / "model");
  };
  const Model model = train(traces, metrics, settings_).model;
  const std::string again = bytes_of(train(traces, metrics, settings_).model);
  EXPECT_TRUE(bytes_of(model) == again);

  const Model loaded = load(folder / "model");
  EXPECT_TRUE(bytes_of(loaded) == again);
  EXPECT_EQ(evaluate(loaded, traces, metrics).predictions_ms,
            evaluate(model, traces, metrics).predictions_ms);

  settings_.seed = 1;
  EXPECT_NE(evaluate(train(traces, metrics, settings_).model, traces, metrics).predictions_ms,
            evaluate(model, traces, metrics).predictions_ms);
}

TEST_P(EachPreset, StoppedInEveryEpochAndResumedItEndsWithTheSameBytes) {
  const auto& [traces, metrics] = simulated();
  const ScratchFolder folder;
  settings_.epochs = 3;
  const Training unbroken = train(traces, metrics, settings_);
  ASSERT_EQ(unbroken.refit_epochs, 2);
  save(folder / "unbroken", unbroken.model);

  struct Stop {};
  int stops = 0;
  for (bool finished = false; !finished;) {
    Checkpoint checkpoint = stops == 0 ? Checkpoint() : load_checkpoint(folder / "checkpoint");
    const auto stop_in_the_next_epoch = [&](const Progress& /*now*/) {
      if (checkpoint.epochs_done() > stops) throw Stop();
    };
    try {
      const Training resumed = train(traces, metrics, settings_, {}, checkpoint, stop_in_the_next_epoch);
      EXPECT_EQ(resumed.test.predictions_ms, unbroken.test.predictions_ms);
      save(folder / "resumed", resumed.model);
      finished = true;
    } catch (const Stop&) {
      save(folder / "checkpoint", checkpoint);
      ++stops;
    }
  }
  EXPECT_EQ(stops, 4);
  EXPECT_TRUE(read_file(folder / "resumed") == read_file(folder / "unbroken"));
}

TEST(Checkpoint, ItsFingerprintFollowsRequestsMetricsAndSettings) {
  const auto& [traces, metrics] = simulated();
  const uint64_t fingerprint = fingerprint_of(traces, metrics, {});
  Traces changed = traces;
  EXPECT_EQ(fingerprint_of(changed, metrics, {}), fingerprint);
  ++changed.requests.back().latency_us;
  EXPECT_NE(fingerprint_of(changed, metrics, {}), fingerprint);
  EXPECT_NE(fingerprint_of(traces, changed_from(metrics, traces.requests.back().start_us), {}), fingerprint);
  EXPECT_NE(fingerprint_of(traces, metrics, {.seed = 1}), fingerprint);
}

TEST_P(EachPreset, ItsMemoryStandsInForTheDataThatItWasTrainedOn) {
  const auto& [traces, metrics] = simulated();
  const Traces past = part_of(traces, 0, 300);
  const Model model = train(past, metrics, settings_).model;
  const Outlook remembered = predict(model, {}, {}, model.memory.end_us);
  const Outlook recomputed = predict(model, past, metrics, model.memory.end_us);
  EXPECT_TRUE(remembered.has_readings && !remembered.stale);
  ASSERT_EQ(remembered.apis.size(), 3);
  for (size_t api = 0; api < 3; ++api) {
    EXPECT_EQ(remembered.apis[api].quantiles_ms, recomputed.apis[api].quantiles_ms);
  }

  ASSERT_GT(traces.requests[300].start_us, model.memory.end_us);
  const Evaluation carried_on = evaluate(model, part_of(traces, 300, 400), metrics);
  const Evaluation whole = evaluate_parts(model, traces, metrics, {{300, 400}})[0];
  EXPECT_EQ(carried_on.predictions_ms, whole.predictions_ms);
  EXPECT_EQ(carried_on.rolling[1].pinball_ms, whole.rolling[1].pinball_ms);

  const Outlook next_day = predict(model, {}, {}, model.memory.end_us + kMicrosPerDay);
  EXPECT_TRUE(next_day.stale && !next_day.has_readings);
}

TEST(SlowModel, RemembersEnoughOfALongHistory) {
  std::vector<TestTrace> spans;
  Random random(5);
  for (int64_t number = 1; number <= 4000; ++number) {
    const int64_t start_us = number * kSecond;
    spans.push_back({{"1", "", number % 10 == 0 ? "rare" : "busy", start_us, start_us + random.below(9000)}});
  }
  const Traces traces = assemble(spans);
  const Model model = train(part_of(traces, 0, 3900), {}, small()).model;
  EXPECT_LT(model.memory.requests.size(), 2400);
  EXPECT_EQ(evaluate(model, part_of(traces, 3900, 4000), {}).predictions_ms,
            evaluate_parts(model, traces, {}, {{3900, 4000}})[0].predictions_ms);
}

// A front service calls a database, whose CPU sets the latency afresh every ten seconds. Each
// optional call is made half the time, and may overlap the next.
SimulatedData driven_by_cpu(int64_t periods, int optional_calls = 0) {
  Random random(3);
  std::vector<TestTrace> traces;
  std::vector<MetricSeries::Sample> cpu;
  for (int64_t period = 1; period <= periods; ++period) {
    cpu.push_back({10 * period * kSecond, random.uniform()});
    for (int64_t second = 1; second <= 3; ++second) {
      const int64_t start_us = (10 * period + second) * kSecond;
      const auto latency_us = std::llround(10'000 * std::exp(2 * cpu.back().value + 0.1 * random.normal()));
      traces.push_back(
          {{"1", "", "front", start_us, start_us + latency_us}, {"2", "1", "db", start_us, start_us + 9}});
      for (int call = 1; call <= optional_calls; ++call) {
        if (random.uniform() < 0.5) continue;
        const int64_t sent_us = start_us + 10 * call;
        traces.back().push_back({std::to_string(2 + call), "1", call % 3 == 0 ? "db" : std::to_string(call),
                                 sent_us, sent_us + 5 + random.below(10)});
      }
    }
  }
  return {assemble(traces), Metrics(Metrics::Table{{"db", {{"cpu", MetricSeries(cpu)}}}})};
}

TEST(SlowModel, LearnsFromADownstreamMetricWithEitherEncoderAndGraph) {
  const auto [traces, metrics] = driven_by_cpu(600);
  const std::pair<Settings, double> cases[] = {{{}, 0},
                                               {{.encoder = Encoder::kEdge}, 0},
                                               {{.encoder = Encoder::kEdge}, 1},
                                               {{.encoder = Encoder::kSat}, 0},
                                               {paper_settings(), 0}};
  for (auto [settings, alpha] : cases) {
    settings.alpha = alpha;
    settings.batch_size = 64;
    settings.epochs = 15;
    const auto [model, validation, test, epochs, best_epoch, refit_epochs] = train(traces, metrics, settings);
    EXPECT_LT(test.model[0].pinball_ms, 0.35 * test.rolling[0].pinball_ms);
    // A day on there is no history, and the reading alone decides.
    const int64_t time_us = model.memory.end_us + kMicrosPerDay;
    for (const double cpu : {0.2, 0.8}) {
      const Metrics then(Metrics::Table{{"db", {{"cpu", MetricSeries({{time_us, cpu}})}}}});
      EXPECT_NEAR(predict(model, {}, then, time_us).apis[0].quantiles_ms[0] / (10 * std::exp(2 * cpu)), 1,
                  0.25);
    }
  }
}

TEST(SlowModel, StopsEarlyAndKeepsItsBestEpoch) {
  Settings settings = small({.patience = 2, .learning_rate = 0.03, .refit = false});
  settings.epochs = 500;
  const auto& [traces, metrics] = simulated();
  const Training stopped = train(traces, metrics, settings);
  EXPECT_EQ(std::ssize(stopped.epochs), stopped.best_epoch + 2);
  settings.epochs = stopped.best_epoch;
  EXPECT_EQ(train(traces, metrics, settings).test.predictions_ms, stopped.test.predictions_ms);
}

TEST(SlowModel, ASubsetOfALongTailedMixturePredictsWithinOnePercentOfTheExactSum) {
  const auto [traces, metrics] = driven_by_cpu(1000, 20);
  const Settings settings{
      .path_prediction_nodes = 2000, .calibrates = false, .epochs = 6, .batch_size = 64, .refit = false};
  const Model subset = train(traces, metrics, settings).model;
  Model exact = subset;
  exact.schema = learn_schema(traces, Split(3000).training.end, metrics, settings);
  ASSERT_GT(exact.schema.catalog.pert_variants.size(), 4 * subset.schema.catalog.pert_variants.size());
  const Traces last = part_of(traces, 2970, 3000);
  const std::vector<double> found = evaluate(subset, last, metrics).predictions_ms;
  const std::vector<double> expected = evaluate(exact, last, metrics).predictions_ms;
  double worst = 0;
  for (size_t at = 0; at < found.size(); ++at)
    worst = std::max(worst, std::abs(found[at] / expected[at] - 1));
  fmt::print("{} of {} variants: at most {:.2f}% from the exact sum\n",
             subset.schema.catalog.pert_variants.size(), exact.schema.catalog.pert_variants.size(),
             100 * worst);
  EXPECT_LT(worst, 0.01);
}

TEST(Model, AnUnseenApiGetsItsOwnLevelAndTheRefitLearnsIt) {
  std::vector<TestTrace> spans;
  Random random(4);
  for (int64_t number = 1; number <= 600; ++number) {
    const bool late = number > 400 && number % 2 == 0;
    const int64_t start_us = number * kSecond;
    const auto latency_us = std::llround((late ? 300'000 : 2000) * std::exp(0.2 * random.normal()));
    spans.push_back({{"1", "", late ? "late" : "early", start_us, start_us + latency_us}});
  }
  const Traces traces = assemble(spans);
  const Training training = train(traces, {}, small());
  EXPECT_EQ(training.test.unknown_requests, 60);
  EXPECT_LT(training.test.model[0].mape, 0.25);
  const Outlook outlook = predict(training.model, {}, {}, training.model.memory.end_us);
  ASSERT_EQ(outlook.apis.size(), 2);
  EXPECT_EQ(outlook.apis[1].trained_on, 100);
  EXPECT_NEAR(outlook.apis[1].quantiles_ms[0], 300, 60);
}

TEST(Model, FollowsALevelThatTrainingNeverSaw) {
  std::vector<TestTrace> spans;
  Random random(6);
  for (int64_t number = 1; number <= 1000; ++number) {
    const auto latency_us =
        std::llround((number > 850 ? 200'000 : 10'000) * std::exp(0.05 * random.normal()));
    spans.push_back({{"1", "", "shop", number * kSecond, number * kSecond + latency_us}});
  }
  const std::vector<double> predictions = train(assemble(spans), {}, small()).test.predictions_ms;
  EXPECT_NEAR(predictions[3 * 40], 10, 1);
  EXPECT_NEAR(predictions[3 * 70], 200, 20);
}

// One server takes requests in turn, so those under way decide the wait.
TEST(SlowModel, SeesTheQueueInTheRequestsUnderWay) {
  std::vector<TestTrace> spans;
  Random random(8);
  for (int64_t start_us = kSecond, free_us = 0; spans.size() < 3000;) {
    start_us += std::llround(random.exponential(20'000));
    free_us = std::max(free_us, start_us) + 10'000 + random.below(2000);
    spans.push_back({{"1", "", "shop", start_us, free_us}});
  }
  const Evaluation test = train(assemble(spans), {}, {.epochs = 20, .refit = false}).test;
  EXPECT_LT(test.model[0].pinball_ms, 0.4 * test.rolling[0].pinball_ms);
}

// Latency peaks twice a day, and has spells of about half an hour that no clock foretells.
TEST(SlowModel, ForecastsFollowTheClockAndWidenWithTheHorizon) {
  constexpr int64_t kHour = 3600 * kSecond;
  std::vector<TestTrace> spans;
  Random random(9);
  double spell = 0;
  for (int64_t minute = 1; minute <= int64_t{7} * 24 * 60; ++minute) {
    spell = 0.97 * spell + 0.05 * random.normal();
    const double rhythm = 0.6 * std::sin(2 * std::numbers::pi * static_cast<double>(minute) / (12 * 60));
    const int64_t start_us = minute * 60 * kSecond;
    spans.push_back({{"1", "", "shop", start_us,
                      start_us + std::llround(10'000 * std::exp(rhythm + spell + 0.1 * random.normal()))}});
  }
  const Traces traces = assemble(spans);
  const Range test = Split(std::ssize(traces.requests)).test;
  const Settings settings{.epochs = 12, .refit = false};
  const auto ahead = [&](const Model& model) {
    return evaluate_parts(model, traces, {}, {test}, 2 * kHour)[0];
  };
  const Model model = train(traces, {}, settings).model;
  EXPECT_NEAR(model.network.rhythm()->strongest_period_hours(), 12, 0.2);
  const Evaluation forecast = ahead(model);
  EXPECT_LT(forecast.model[0].pinball_ms, 0.6 * forecast.rolling[0].pinball_ms);
  EXPECT_NEAR(forecast.model[1].coverage, 0.95, 0.03);
  Settings timeless = settings;
  timeless.uses_time = false;
  EXPECT_LT(forecast.model[0].pinball_ms,
            0.85 * ahead(train(traces, {}, timeless).model).model[0].pinball_ms);

  const auto width = [&](int64_t horizon_us) {
    const std::vector<double> ms =
        predict(model, {}, {}, model.memory.end_us + horizon_us).apis[0].quantiles_ms;
    return std::log(ms[1] / ms[0]);
  };
  EXPECT_GT(width(2 * kHour), 1.3 * width(0));
}

TEST(Model, TrainsOnTheFewestTracesEvenIfAllAreAlike) {
  const Traces traces = assemble(std::vector(kFewestTraces, TestTrace{{"1", "", "shop", 5, 5}}));
  for (const Settings& settings : {Settings(), paper_settings()}) {
    for (const double ms : train(traces, {}, small(settings)).test.predictions_ms)
      EXPECT_TRUE(ms > 0 && ms < 0.01);
  }
}

// The checksum is made anew each time, so only the model's own checks stand in the way.
TEST(Model, AFileThatContradictsItselfIsRefused) {
  const ScratchFolder folder;
  const std::string path = folder / "model";
  constexpr ModelFormat kFormat{"tailgrad latency model", 1};
  save(path, train(simulated().traces, simulated().metrics, small()).model);
  const TensorFile good = load_model(path, kFormat);
  const auto expect_refused = [&](const TensorFile& file, const std::string& cause) {
    save_model(path, kFormat, file);
    EXPECT_THAT(error_of([&] { load(path); }), AllOf(HasSubstr(path), HasSubstr(cause)));
  };
  const auto replaced = [&](const std::string& key, const std::string& from, const std::string& to) {
    TensorFile file = good;
    std::string& text = file.metadata.at(key);
    text.replace(text.find(from), from.size(), to);
    return file;
  };
  expect_refused(replaced("settings", "\"width\":8", "\"width\":99999999"), "the width");
  expect_refused(replaced("settings", "\"width\":8", "\"width\":16"), "has the shape");
  expect_refused(replaced("settings", "\"alpha\":0.0", "\"alpha\":0.5"), "alpha");
  expect_refused(replaced("schema", "\"variants\":[0", "\"variants\":[0,0"), "mixture");
  expect_refused(replaced("schema", "\"means_ms\":[", "\"means_ms\":[1,"), "operations' times");
  expect_refused(replaced("schema", "\"variants\":[0", "\"variants\":[99999"), "variant");
  expect_refused(replaced("schema", "\"variants\":[0", "\"variants\":[1"), "is there twice");
  expect_refused(replaced("schema", "{", "["), "metadata");
  for (const auto& [name, tensor] : good.tensors) {
    TensorFile file = good;
    file.tensors.erase(name);
    expect_refused(file, name);
  }
  TensorFile file = good;
  file.tensors["memory.requests"] = Tensor::from({3, 0, 0}, {1, 3});
  expect_refused(file, "impossible request");
}

}  // namespace
}  // namespace tailgrad::pert
