#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <ranges>

#include "apps/commands.h"
#include "apps/latency.h"
#include "apps/latency_report.h"
#include "apps/outputs.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "apps/resume.h"
#include "base/files.h"
#include "graph/read.h"
#include "graph/times.h"
#include "nn/pert_gnn/training.h"

namespace tailgrad {
namespace {

struct TrainFlags {
  InputFlags inputs;
  std::string output;
  std::string predictions;
  std::string report;
  std::string preset = "default";
  std::string encoder;
  // Both presets start with the same values of the next five.
  double alpha = pert::Settings().alpha;
  std::vector<double> quantiles = pert::Settings().quantiles;
  int epochs = pert::Settings().epochs;
  int history_steps = pert::Settings().windows;
  double history_s = pert::Settings().window_s;
  bool history_given[2] = {};
  std::string without;
  bool no_refit = false;
  bool check_mixture = false;
  double checkpoint_s = 30;
};

void leave_out(std::string_view parts, pert::Settings& settings) {
  const std::map<std::string_view, bool*> uses = {{"time", &settings.uses_time},
                                                  {"history", &settings.uses_history},
                                                  {"metrics", &settings.uses_metrics},
                                                  {"graph", &settings.uses_graph}};
  for (const auto part : parts | std::views::split(',')) {
    const auto found = uses.find(std::string_view(part));
    if (found == uses.end()) {
      throw UsageError(fmt::format("--without takes time, history, metrics and graph, not \"{}\"",
                                   std::string_view(part)));
    }
    *found->second = false;
  }
}

pert::Settings settings_of(const TrainFlags& flags, uint64_t seed) {
  pert::Settings settings = flags.preset == "paper" ? pert::paper_settings() : pert::Settings();
  using enum pert::Encoder;
  if (!flags.encoder.empty()) {
    settings.encoder = flags.encoder == "dag" ? kDag : flags.encoder == "sat" ? kSat : kEdge;
  } else if (flags.alpha > 0 && settings.encoder == kDag) {
    settings.encoder = kEdge;
  }
  settings.alpha = flags.alpha;
  settings.quantiles = flags.quantiles;
  std::ranges::sort(settings.quantiles);
  settings.epochs = flags.epochs;
  settings.windows = flags.history_steps;
  settings.window_s = flags.history_s;
  if (settings.history != pert::HistoryKind::kWindows && std::ranges::contains(flags.history_given, true)) {
    throw UsageError("--history-steps and --history-seconds need --preset paper");
  }
  leave_out(flags.without, settings);
  settings.refit = !flags.no_refit;
  settings.seed = seed;
  try {
    check(settings);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return settings;
}

pert::Training train_with_bar(const Traces& traces, const Metrics& metrics, const pert::Settings& settings,
                              TensorOptions options, Resumable& resumable, const Job& job) {
  ProgressBar bar("Training");
  return pert::train(
      traces, metrics, settings, options, resumable.checkpoint,
      [&](const pert::Progress& now) {
        resumable.poll();
        if (bar.enabled() && job.is_first())
          bar.update(now.done, fmt::format("{}epoch {}", now.refitting ? "refit, " : "", now.epoch));
      },
      job);
}

double seconds_per_epoch(const pert::Training& training) {
  double seconds = 0;
  for (const pert::Epoch& epoch : training.epochs) seconds += epoch.seconds;
  return seconds / static_cast<double>(training.epochs.size());
}

nlohmann::ordered_json exchanges_json(const pert::Training& training) {
  pert::Exchanges all;
  for (const pert::Epoch& epoch : training.epochs) {
    all.steps += epoch.exchanges.steps;
    all.bytes += epoch.exchanges.bytes;
    all.seconds += epoch.exchanges.seconds;
  }
  return {{"steps", all.steps}, {"bytes", all.bytes}, {"seconds", all.seconds}};
}

nlohmann::ordered_json training_json(const pert::Training& training, Device device, const Job& job,
                                     const std::optional<pert::MixtureError>& error) {
  nlohmann::ordered_json result = as_json(training.test);
  result["validation"] = as_json(training.validation);
  result["epochs"] = training.epochs.size();
  result["seconds_per_epoch"] = seconds_per_epoch(training);
  result["best_epoch"] = training.best_epoch;
  result["refit_epochs"] = training.refit_epochs;
  if (const auto& rhythm = training.model.network.rhythm())
    result["period_hours"] = rhythm->strongest_period_hours();
  result["device"] = name(device);
  result["ranks"] = job.count();
  if (job.count() > 1) result["exchanges"] = exchanges_json(training);
  if (error) {
    result["mixture_error"] = {{"requests", error->requests},
                               {"variants", error->variants},
                               {"exact_variants", error->exact_variants},
                               {"mean", error->mean},
                               {"worst", error->worst}};
  }
  for (const pert::Epoch& epoch : training.epochs) {
    result["training_losses"].push_back(epoch.training_loss);
    result["validation_losses"].push_back(epoch.validation_loss);
  }
  return result;
}

void print_training(const pert::Training& training, const Traces& traces, const Metrics& metrics,
                    const std::string& path) {
  const pert::Model& model = training.model;
  const pert::Split split(std::ssize(traces.requests));
  fmt::print("Trained on the first {} for {} of {:.2g} s, and kept epoch {}, the best on the next {}.\n",
             counted(split.training.size(), "request"), counted(std::ssize(training.epochs), "epoch"),
             seconds_per_epoch(training), training.best_epoch, with_commas(split.validation.size()));
  fmt::print("Pinball loss on the last {} (lower is better):\n\n", with_commas(split.test.size()));
  print_table(scores_table(training.test), 1);
  fmt::print("\nSaved {}{}. It predicts, at {}:\n\n", printable(path),
             training.refit_epochs > 0
                 ? fmt::format(" after {} more on all the data", counted(training.refit_epochs, "epoch"))
                 : "",
             format_time(model.memory.end_us));
  print_outlook(pert::predict(model, {}, metrics, model.memory.end_us), model.settings.quantiles);
}

pert::Split split_of(const Traces& traces, const InputFlags& inputs) try {
  return pert::Split(std::ssize(traces.requests));
} catch (const Error& error) {
  fail("{}: {}", describe_paths(inputs.traces), error.what());
}

void run_train(const TrainFlags& flags, const CommonFlags& common, Job& job) {
  const pert::Settings settings = settings_of(flags, common.seed);
  if (flags.output.empty()) throw UsageError("--output needs a file's name");
  if (job.is_first()) {
    require_safe_outputs({flags.output, flags.predictions, flags.report}, flags.inputs.paths());
  }
  const auto [traces, metrics] = flags.inputs.load(job);
  const pert::Split split = split_of(traces, flags.inputs);
  const TensorOptions options = take_device(common, job);
  if (job.is_first()) warn_of_dropped(traces);

  Resumable resumable(flags.output, pert::fingerprint_of(traces, metrics, settings),
                      std::chrono::duration<double>(flags.checkpoint_s), job);
  const pert::Training training = train_with_bar(traces, metrics, settings, options, resumable, job);
  std::optional<pert::MixtureError> error;
  if (flags.check_mixture) {
    error = pert::mixture_error(training.model, traces, metrics,
                                settings.refit ? split.test.end : split.training.end, job);
  }
  if (!job.is_first()) return;
  if (!metrics.empty() && settings.uses_metrics && settings.uses_graph &&
      training.model.schema.features.empty()) {
    warn("the metrics start after the first 60% of the requests, so they are not used");
  }
  warn_of_apis(training.test);
  // The model goes last, so that a run which fails leaves the old one.
  if (!flags.predictions.empty()) write_file(flags.predictions, predictions_csv(training.test, traces));
  if (!flags.report.empty()) {
    write_file(flags.report, latency_report(training.model, traces, metrics, training.test, training.epochs));
  }
  save(flags.output, training.model);
  resumable.discard();
  if (common.json) return print_json(training_json(training, options.device, job, error));
  print_training(training, traces, metrics, flags.output);
  if (!error) return;
  fmt::print(
      "\nIt uses {} of {}. On {}, that is {:.2f}% from the exact mixture on average, and {:.2f}% at most.\n",
      with_commas(error->variants), counted(error->exact_variants, "variant"),
      counted(error->requests, "request"), 100 * error->mean, 100 * error->worst);
}

}  // namespace

Command train_command(const CommonFlags& common) {
  const auto flags = std::make_shared<TrainFlags>();
  return {
      .name = "train",
      .summary = "Train PERT-GNN on traces, and score it beside two baselines",
      .options = {flags->inputs.traces_option(),
                  flags->inputs.metrics_option(),
                  flags->inputs.columns_option(),
                  flags->inputs.spill_option(),
                  flags->inputs.prepared_option(),
                  {"-o,--output", &flags->output, "The model file to write", true},
                  predictions_option(flags->predictions),
                  report_option(flags->report),
                  {"--epochs", &flags->epochs, "The most epochs; it stops when validation no longer improves",
                   false, 1, 1e6},
                  {.names = "--preset",
                   .target = &flags->preset,
                   .help = "paper is the model as published",
                   .choices = {"default", "paper"}},
                  {.names = "--encoder",
                   .target = &flags->encoder,
                   .help = "The longest path (the default), edge attention, or the paper's transformer",
                   .choices = {"dag", "edge", "sat"}},
                  {"--alpha", &flags->alpha, "The weight of span graphs against PERT graphs (default: 0)",
                   false, 0, 1},
                  {"--quantiles", &flags->quantiles, "The quantiles to predict, each between 0 and 1", false,
                   0, 1},
                  {"--without", &flags->without,
                   "Leave out some of time,history,metrics,graph, to see what they add"},
                  {.names = "--history-steps",
                   .target = &flags->history_steps,
                   .help = "How many windows of history the paper's model reads",
                   .min = 1,
                   .max = 1000,
                   .given = &flags->history_given[0]},
                  {.names = "--history-seconds",
                   .target = &flags->history_s,
                   .help = "How long each of them is",
                   .min = 1e-3,
                   .max = 1e6,
                   .given = &flags->history_given[1]},
                  {"--checkpoint-seconds", &flags->checkpoint_s,
                   "The least time between checkpoints, from which the same command resumes", false, 0, 1e9},
                  {"--check-mixture", &flags->check_mixture,
                   "Also compare some predictions with those of the exact mixture"},
                  {"--no-refit", &flags->no_refit, "Save the model that was scored, with no more training"}},
      .run = [flags, &common] { run_as_job([&](Job& job) { run_train(*flags, common, job); }); },
      .computes = true};
}

}  // namespace tailgrad
