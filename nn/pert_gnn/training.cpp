#include "nn/pert_gnn/training.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "nn/pert_gnn/predictor.h"
#include "nn/pert_gnn/trainer.h"

namespace tailgrad::pert {
namespace {

using Clock = std::chrono::steady_clock;

// Each refit epoch sees all the data, so fewer do.
constexpr int kEpochsPerRefitEpoch = 3;

// Returns the mean of the steps' losses, which is the only thing read back from the device.
double run_epoch(Trainer& trainer, FunctionRef<void(double)> progress) {
  const size_t steps = trainer.start_epoch();
  Tensor total;
  for (size_t step = 0; step < steps; ++step) {
    const Tensor loss = trainer.backward(trainer.plan(step));
    total = step == 0 ? loss : total + loss;
    trainer.update();
    progress(static_cast<double>(step + 1) / static_cast<double>(steps));
  }
  const double mean = total.item() / static_cast<double>(steps);
  require(std::isfinite(mean), "training failed: the loss is not finite");
  return mean;
}

// The loss that training lowers.
double loss_on(Range range, const Dataset& data, Predictor& predictor, std::span<const double> levels) {
  const std::vector<float> outputs = predictor.outputs(data, range);
  auto output = outputs.begin();
  double sum = 0;
  for (const Dataset::Row& row : std::span(data.rows()).subspan(range.begin, range.size())) {
    for (const double level : levels) sum += pinball_loss(*output++, row.target, level);
  }
  return sum / static_cast<double>(outputs.size());
}

// Leaves the model with the weights of its best epoch.
void fit(Training& training, const Schema& schema, const Timeline& timeline, const Metrics& metrics,
         const Split& split, FunctionRef<void(const Progress&)> progress) {
  const Model& model = training.model;
  const Settings& settings = model.settings;
  const Parameters& parameters = model.network.parameters();
  const Dataset data(timeline, metrics, schema, settings, parameters.options());
  Trainer trainer(model.network, data, split.training, schema, settings);
  Predictor predictor(model);
  NamedTensors best;
  for (int epoch = 1; epoch <= settings.epochs && epoch - training.best_epoch <= settings.patience; ++epoch) {
    const Clock::time_point start = Clock::now();
    const double loss = run_epoch(trainer, [&](double done) {
      progress({false, epoch, (epoch - 1 + done) / settings.epochs});
    });
    const double validation_loss = loss_on(split.validation, data, predictor, settings.quantiles);
    training.epochs.push_back(
        {loss, validation_loss, std::chrono::duration<double>(Clock::now() - start).count()});
    if (epoch == 1 || validation_loss < training.epochs[training.best_epoch - 1].validation_loss) {
      training.best_epoch = epoch;
      best = parameters.snapshot();
    }
  }
  parameters.assign(best);
}

// Carries on with all the data, and with the APIs, operations and variants that came late.
void refit(Training& training, const Traces& traces, const Metrics& metrics,
           FunctionRef<void(const Progress&)> progress) {
  const Settings& settings = training.model.settings;
  const TensorOptions options = training.model.network.parameters().options();
  const Schema schema = extend_schema(training.model.schema, traces, metrics, settings);
  Model model = untrained_model(schema, settings, options);
  model.network = training.model.network.copy(schema, settings, options);
  model.rolling_windows = training.model.rolling_windows;
  const Dataset data(Timeline({}, observations_of(traces, schema)), metrics, schema, settings, options);
  Trainer trainer(model.network, data, data.everything(), schema, settings);
  const int epochs = 1 + training.best_epoch / kEpochsPerRefitEpoch;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    run_epoch(trainer, [&](double done) { progress({true, epoch, (epoch - 1 + done) / epochs}); });
  }
  training.refit_epochs = epochs;
  training.model = std::move(model);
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
          .memory = {.offsets = std::vector<double>(settings.quantiles.size()),
                     .readings = std::vector<double>(schema.measured.size() * schema.features.size(), NAN)}};
}

Training train(const Traces& traces, const Metrics& metrics, const Settings& settings, TensorOptions options,
               const std::function<void(const Progress&)>& progress) {
  check(settings);
  const auto report = [&](const Progress& now) {
    if (progress) progress(now);
  };
  const Split split(std::ssize(traces.requests));
  const Schema schema = learn_schema(traces, split.training.end, metrics, settings);
  const Timeline timeline({}, observations_of(traces, schema));
  Training training{.model = untrained_model(schema, settings, options)};
  fit(training, schema, timeline, metrics, split, report);
  training.model.rolling_windows =
      best_rolling_windows(timeline, schema, settings.quantiles, split.validation);
  training.test = evaluate(training.model, traces, metrics, split.test);
  if (settings.refit) refit(training, traces, metrics, report);
  training.model.memory = memory_of(training.model, traces, metrics);
  return training;
}

}  // namespace tailgrad::pert
