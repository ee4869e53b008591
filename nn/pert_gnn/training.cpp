#include "nn/pert_gnn/training.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>

#include "nn/pert_gnn/calibration.h"
#include "nn/pert_gnn/predictor.h"
#include "nn/pert_gnn/trainer.h"

namespace tailgrad::pert {
namespace {

using Clock = std::chrono::steady_clock;

// Each refit epoch sees all the data, so fewer do.
constexpr int kEpochsPerRefitEpoch = 3;

// Asks about some of the requests a while ahead, by gaps from
// next to nothing to the horizon, evenly on a log scale. Neighbours get one gap, so that they still share
// their readings and are encoded together.
std::vector<Question> forecasts_of(std::span<const Observation> requests, const Schema& schema,
                                   const Settings& settings) {
  constexpr int kNeighbours = 16;
  const double shortest =
      std::log(static_cast<double>(std::min(schema.spacing_us, schema.horizon_us)) / 1000);
  std::vector<Question> questions;
  for (const auto& [number, neighbours] : requests | std::views::chunk(kNeighbours) | std::views::enumerate) {
    Random random(mix_keys(settings.seed, kNeighbours, number));
    if (random.uniform() >= settings.forecast_share) continue;
    const double gap_us =
        std::exp(random.uniform(shortest, std::log(static_cast<double>(schema.horizon_us))));
    questions.append_range(questions_about(neighbours, static_cast<int64_t>(gap_us)));
  }
  return questions;
}

// Forecasts of the first `taught` requests, and then each request as it starts.
Dataset lessons_of(std::span<const Observation> requests, int64_t taught, const Metrics& metrics,
                   const Schema& schema, const Settings& settings, TensorOptions options,
                   const Ranks& ranks) {
  std::vector<Question> questions = forecasts_of(requests.first(taught), schema, settings);
  questions.append_range(questions_about(requests));
  return {Timeline({requests.begin(), requests.end()}, std::move(questions)),
          metrics,
          schema,
          settings,
          options,
          ranks};
}

// Returns the mean of the steps' losses, which is the only thing that a lone rank reads back from the device.
double run_epoch(Trainer& trainer, const Ranks& ranks, FunctionRef<void(double)> progress) {
  const size_t steps = trainer.start_epoch();
  Tensor total;
  for (size_t step = 0; step < steps; ++step) {
    const Tensor loss = trainer.backward(trainer.plan(step));
    total = step == 0 ? loss : total + loss;
    trainer.update();
    progress(static_cast<double>(step + 1) / static_cast<double>(steps));
  }
  double mean = total.item() / static_cast<double>(steps);
  ranks.sum(std::span(&mean, 1));
  require(std::isfinite(mean), "training failed: the loss is not finite");
  return mean;
}

// The loss that training lowers.
double loss_on(Range range, const Dataset& data, Predictor& predictor, std::span<const double> levels,
               const Ranks& ranks) {
  const std::vector<float> outputs = predictor.outputs(data, range, ranks);
  auto output = outputs.begin();
  double sum = 0;
  for (const Dataset::Row& row : std::span(data.rows()).subspan(range.begin, range.size())) {
    for (const double level : levels) sum += pinball_loss(*output++, row.target, level);
  }
  return sum / static_cast<double>(outputs.size());
}

// Leaves the model with the weights of its best epoch.
void fit(const Model& model, const Schema& schema, std::span<const Observation> requests,
         const Metrics& metrics, const Split& split, Checkpoint& checkpoint, const Ranks& ranks,
         FunctionRef<void(const Progress&)> progress) {
  const Settings& settings = model.settings;
  const Parameters& parameters = model.network.parameters();
  const Dataset data = lessons_of(requests.first(split.validation.end), split.training.end, metrics, schema,
                                  settings, parameters.options(), ranks);
  const Range validation{data.everything().end - split.validation.size(), data.everything().end};
  Trainer trainer(model.network, data, {0, validation.begin}, schema, settings, ranks);
  Settings quick = settings;
  quick.path_prediction_nodes = settings.prediction_nodes;
  const Model validated{settings, for_predictions(schema, quick), model.network};
  Predictor predictor(validated);
  std::vector<Epoch>& epochs = checkpoint.epochs;
  const auto done_before = static_cast<int>(epochs.size());
  if (checkpoint.refit_epochs == 0) trainer.resume(done_before, checkpoint.trainer);
  for (int epoch = done_before + 1;
       epoch <= settings.epochs && epoch - checkpoint.best_epoch <= settings.patience; ++epoch) {
    const Clock::time_point start = Clock::now();
    const double loss = run_epoch(
        trainer, ranks, [&](double done) { progress({false, epoch, (epoch - 1 + done) / settings.epochs}); });
    const double validation_loss = loss_on(validation, data, predictor, settings.quantiles, ranks);
    epochs.push_back({loss, validation_loss, std::chrono::duration<double>(Clock::now() - start).count(),
                      trainer.exchanges()});
    checkpoint.trainer = copies_of(trainer.state());
    if (epoch == 1 || validation_loss < epochs[checkpoint.best_epoch - 1].validation_loss) {
      checkpoint.best_epoch = epoch;
      checkpoint.best = parameters.snapshot();
    }
  }
  parameters.assign(checkpoint.best, "the checkpoint");
}

std::vector<int> rolling_windows_for(std::span<const Observation> requests, Range validation,
                                     const Schema& schema, const Settings& settings) {
  const Timeline timeline({requests.begin(), requests.begin() + validation.end},
                          questions_about(requests.subspan(validation.begin, validation.size())));
  return best_rolling_windows(timeline, schema, settings.quantiles, {0, validation.size()});
}

// Carries on with all the data, and with the APIs, operations and variants that came late.
Model refit(const Model& scored, const Traces& traces, const Metrics& metrics, Checkpoint& checkpoint,
            const Ranks& ranks, FunctionRef<void(const Progress&)> progress) {
  const Settings& settings = scored.settings;
  const TensorOptions options = scored.network.parameters().options();
  const Schema schema = extend_schema(scored.schema, traces, metrics, settings);
  Model model = untrained_model(schema, settings, options);
  model.network = scored.network.copy(schema, settings, options);
  model.rolling_windows = scored.rolling_windows;
  const Dataset data = lessons_of(observations_of(traces, schema), std::ssize(traces.requests), metrics,
                                  schema, settings, options, ranks);
  Trainer trainer(model.network, data, data.everything(), schema, settings, ranks);
  trainer.resume(checkpoint.refit_epochs, checkpoint.trainer);
  const int epochs = 1 + checkpoint.best_epoch / kEpochsPerRefitEpoch;
  for (int epoch = checkpoint.refit_epochs + 1; epoch <= epochs; ++epoch) {
    run_epoch(trainer, ranks, [&](double done) { progress({true, epoch, (epoch - 1 + done) / epochs}); });
    checkpoint.trainer = copies_of(trainer.state());
    checkpoint.refit_epochs = epoch;
  }
  return model;
}

}  // namespace

Split::Split(int64_t requests)
    : training{0, requests * 3 / 5},
      validation{training.end, requests * 4 / 5},
      test{validation.end, requests} {
  require(requests >= kFewestTraces,
          "too few traces to split for training, validation and testing: {} of at least {}", requests,
          kFewestTraces);
}

Model untrained_model(const Schema& schema, const Settings& settings, TensorOptions options) {
  return {.settings = settings,
          .schema = for_predictions(schema, settings),
          .network = Network(schema, settings, options),
          .rolling_windows = std::vector(settings.quantiles.size(), kLongestMemory),
          .memory = {
              .corrections = std::views::repeat(Calibration(settings, schema).state(), kHorizonsUs.size()) |
                             std::views::join | std::ranges::to<std::vector>(),
              .readings = std::vector<double>(schema.measured.size() * schema.features.size(), NAN)}};
}

Training train(const Traces& traces, const Metrics& metrics, const Settings& settings,
               TensorOptions options) {
  Checkpoint from_the_start;
  return train(traces, metrics, settings, options, from_the_start, [](const Progress& /*now*/) {});
}

Training train(const Traces& traces, const Metrics& metrics, const Settings& settings, TensorOptions options,
               Checkpoint& checkpoint, FunctionRef<void(const Progress&)> progress, const Ranks& ranks) {
  check(settings);
  const Split split(std::ssize(traces.requests));
  const Schema schema = learn_schema(traces, split.training.end, metrics, settings);
  const std::vector<Observation> requests = observations_of(traces, schema);
  Model model = untrained_model(schema, settings, options);
  fit(model, schema, requests, metrics, split, checkpoint, ranks, progress);
  model.rolling_windows = rolling_windows_for(requests, split.validation, schema, settings);
  std::vector<Evaluation> scored =
      evaluate_parts(model, traces, metrics, {split.validation, split.test}, 0, ranks);
  if (settings.refit) model = refit(model, traces, metrics, checkpoint, ranks, progress);
  model.memory = memory_of(model, traces, metrics, ranks);
  return {std::move(model),  std::move(scored[0]),  std::move(scored[1]),
          checkpoint.epochs, checkpoint.best_epoch, checkpoint.refit_epochs};
}

}  // namespace tailgrad::pert
