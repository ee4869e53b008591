// Each shortcut for large data, against the plain way.

#include <gtest/gtest.h>

#include "graph/simulator/in_memory.h"
#include "nn/pert_gnn/predictor.h"
#include "nn/pert_gnn/trainer.h"
#include "nn/pert_gnn/training.h"
#include "tests/thread_ranks.h"

namespace tailgrad::pert {
namespace {

constexpr TensorOptions kPrecise{DType::float64};

const SimulatedData& two_minutes() {
  static const SimulatedData data = simulated_data(300, 120, /*seed=*/2);
  return data;
}

class EachEncoder : public testing::TestWithParam<Encoder> {
 protected:
  // The weights after it.
  NamedTensors first_step(const Settings& settings) const {
    const Model model = untrained_model(schema_, settings, kPrecise);
    Trainer trainer(model.network, data_, data_.everything(), schema_, settings);
    trainer.start_epoch();
    trainer.backward(trainer.plan(0));
    trainer.update();
    return trainer.network().parameters().snapshot();
  }

  Settings settings_{.encoder = GetParam(),
                     .alpha = GetParam() == Encoder::kDag ? 0 : 0.5,
                     .width = 8,
                     .exact_nodes = 150,
                     .training_nodes = 150,
                     .prediction_nodes = 150,
                     .path_prediction_nodes = 150,
                     .epochs = 2,
                     .batch_size = 24};
  const Traces& traces_ = two_minutes().traces;
  const Metrics& metrics_ = two_minutes().metrics;
  Schema schema_ = learn_schema(traces_, traces_.requests.size(), metrics_, settings_);
  Dataset data_{Timeline(observations_of(traces_, schema_)), metrics_, schema_, settings_, kPrecise};
};

INSTANTIATE_TEST_SUITE_P(Scale, EachEncoder, testing::Values(Encoder::kDag, Encoder::kEdge),
                         [](const auto& test) { return test.param == Encoder::kDag ? "Dag" : "Edge"; });

double farthest_apart(std::span<const double> found, std::span<const double> expected) {
  double worst = found.size() == expected.size() ? 0 : INFINITY;
  for (const auto [a, b] : std::views::zip(found, expected)) worst = std::max(worst, std::abs(a / b - 1));
  return worst;
}

// Without moments from earlier steps, Adam too leaves alone what has no gradient.
TEST_P(EachEncoder, AFirstStepByRowsIsThatOfWholeTables) {
  settings_.weight_decay = 0;
  settings_.batch_size = 4;
  const NamedTensors whole = first_step(settings_);
  settings_.dense_rows = 0;
  const NamedTensors by_rows = first_step(settings_);
  for (const auto& [name, values] : whole)
    EXPECT_LT(max(abs(by_rows.at(name) - values)).item(), 1e-9) << name;

  const std::string table = GetParam() == Encoder::kDag ? "paths.by_operation" : "pert.operation.weight";
  const Tensor before = Network(schema_, settings_, kPrecise).parameters().named().at(table);
  const std::vector<double> moves = sum(abs(by_rows.at(table) - before), 1).to_vector<double>();
  EXPECT_GT(std::ranges::count(moves, 0), 1);
  EXPECT_GT(std::ranges::max(moves), 1e-3);
}

TEST_P(EachEncoder, TrainingByRowsEndsCloseToWholeTablesAndResumesExactly) {
  const Training whole = train(traces_, metrics_, settings_);
  settings_.dense_rows = 0;
  const Training by_rows = train(traces_, metrics_, settings_);
  EXPECT_NE(by_rows.test.predictions_ms, whole.test.predictions_ms);
  EXPECT_LT(farthest_apart(by_rows.test.predictions_ms, whole.test.predictions_ms), 0.05);
  const std::string table = GetParam() == Encoder::kDag ? "paths.by_service" : "pert.service.weight";
  const auto of_model = [&](const Training& training) {
    return training.model.network.parameters().named().at(table);
  };
  const Tensor first = Network(schema_, settings_, {}).parameters().named().at(table);
  EXPECT_LT(sum(abs(of_model(by_rows) - of_model(whole))).item(),
            0.6 * sum(abs(first - of_model(whole))).item());

  struct Stop {};
  Checkpoint checkpoint;
  const auto stop_in_the_second_epoch = [](const Progress& now) {
    if (now.epoch == 2) throw Stop();
  };
  EXPECT_THROW(train(traces_, metrics_, settings_, {}, checkpoint, stop_in_the_second_epoch), Stop);
  EXPECT_EQ(train(traces_, metrics_, settings_, {}, checkpoint, [](const Progress&) {}).test.predictions_ms,
            by_rows.test.predictions_ms);
}

// Some steps have fewer parts than there are ranks.
TEST_P(EachEncoder, RanksTrainTheModelOfOneProcess) {
  settings_.epochs = 1;
  for (const int dense_rows : {0, 4096}) {
    settings_.dense_rows = dense_rows;
    const auto train_on = [&](const Ranks& ranks) {
      Checkpoint checkpoint;
      return train(traces_, metrics_, settings_, kPrecise, checkpoint, [](const Progress&) {}, ranks);
    };
    const Training alone = train_on(Ranks::alone());
    for (const Training& shared : ThreadRanks::run(5, train_on)) {
      EXPECT_LT(farthest_apart(shared.test.predictions_ms, alone.test.predictions_ms), 1e-5);
      EXPECT_NEAR(shared.epochs[0].training_loss, alone.epochs[0].training_loss, 1e-9);
      EXPECT_GT(shared.epochs[0].exchanges.bytes, 0);
      for (const auto& [name, values] : alone.model.network.parameters().named())
        EXPECT_LT(max(abs(shared.model.network.parameters().named().at(name) - values)).item(), 1e-7) << name;
    }
  }
}

TEST_P(EachEncoder, ThePredictorAgreesWithOneGroupAtATime) {
  Model model = untrained_model(schema_, settings_, kPrecise);
  Random random(1);
  for (const Tensor& values : model.network.parameters().list())
    values.assign(values + Tensor::normal(values.shape(), 0.1, random, kPrecise));
  const std::vector<float> outputs = Predictor(model).outputs(data_, data_.everything());
  const std::vector<Topology> topologies = topologies_of(model.schema, settings_, kPrecise);
  const std::vector<Part> parts = whole_parts(data_.groups(data_.everything()), topologies);
  ASSERT_GT(parts.size(), 3 * schema_.apis.size());
  for (const Part& part : parts) {
    const std::vector<float> alone =
        model.network(Batch({part}, data_, topologies, model.schema, settings_)).to_vector();
    for (size_t level = 0; level < 3; ++level)
      EXPECT_NEAR(outputs[3 * part.requests[0].request + level], alone[level], 1e-6);
  }
}

TEST_P(EachEncoder, TooManyVariantsAreThinnedAndTheErrorIsMeasuredAgainstAll) {
  const auto variants = [](const Schema& schema) {
    return std::ssize(schema.catalog.span_variants) + std::ssize(schema.catalog.pert_variants);
  };
  Settings thin = settings_;
  thin.mixture_nodes = thin.path_prediction_nodes = 1;
  const Schema thinned = learn_schema(traces_, traces_.requests.size(), metrics_, thin);
  EXPECT_LT(variants(thinned), variants(schema_));
  for (const Schema::Api& api : thinned.apis)
    EXPECT_NEAR(std::ranges::fold_left(api.pert.probabilities, 0.0, std::plus()), 1, 1e-9);

  const auto error_with = [&](const Schema& schema, const Settings& settings) {
    return mixture_error(untrained_model(schema, settings, {}), traces_, metrics_, traces_.requests.size());
  };
  const MixtureError rough = error_with(thinned, thin);
  EXPECT_EQ(rough.exact_variants, variants(schema_));
  EXPECT_GT(rough.worst, 1e-6);
  settings_.prediction_nodes = settings_.path_prediction_nodes = INT32_MAX;
  EXPECT_EQ(error_with(schema_, settings_).worst, 0);
}

TEST(Scale, BatchesGrowOnlyWithLargeSets) {
  EXPECT_EQ(batch_size_for(10, {}), 256);
  EXPECT_EQ(batch_size_for(65'535, {}), 256);
  EXPECT_EQ(batch_size_for(140'000, {}), 1024);
  EXPECT_EQ(batch_size_for(100'000'000, {}), 4096);
}

// The calibration starts afresh some way before the first request that is scored.
TEST(SlowScale, TheEndOfALongRecordingScoresAsIfAllHadBeenPredicted) {
  constexpr int64_t kCount = 40'000;
  Traces traces = two_minutes().traces;
  Random random(1);
  while (std::ssize(traces.requests) < kCount) {
    Request request = two_minutes().traces.requests[random.below(300)];
    request.start_us = traces.requests.back().start_us + 1 + random.below(50'000);
    request.latency_us += random.below(1000);
    traces.requests.push_back(request);
  }
  const Model model = train(two_minutes().traces, {}, {.width = 4, .epochs = 1}).model;
  const Range last{kCount - 2000, kCount};
  const Evaluation short_run = evaluate_parts(model, traces, {}, {last})[0];
  const Evaluation long_run = evaluate_parts(model, traces, {}, {last, {0, 1}})[0];
  EXPECT_EQ(short_run.range.begin, last.begin);
  EXPECT_EQ(short_run.rolling[1].pinball_ms, long_run.rolling[1].pinball_ms);
  EXPECT_NEAR(short_run.model[1].pinball_ms / long_run.model[1].pinball_ms, 1, 0.005);
}

}  // namespace
}  // namespace tailgrad::pert
