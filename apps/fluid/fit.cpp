#include "ode/fluid/fit.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/fluid/answers.h"
#include "apps/fluid/flags.h"
#include "apps/fluid/report.h"
#include "apps/outputs.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "base/files.h"

namespace tailgrad {
namespace {

using namespace fluid;
using Json = nlohmann::ordered_json;

constexpr size_t kMostSharesShown = 12;

struct FitFlags {
  RecordingFlags recordings;
  SolverFlag solver;
  std::string output, report;
  std::string variant{name_of(FitSettings{}.variant)};
};

Json as_json(const Extraction& extraction, const Fit& fit) {
  const Network& network = extraction.network;
  Json recordings = Json::array();
  for (const Measurement& measured : extraction.measurements) {
    recordings.push_back({{"path", measured.path},
                          {"requests", measured.requests},
                          {"rate", measured.setting.rate},
                          {"weights", by_replica(network, measured.setting.shares)},
                          {"in_system", measured.in_system},
                          {"queues", by_queue(network, measured.queues)},
                          {"p50_ms", 1000 * measured.percentiles[0]},
                          {"p95_ms", 1000 * measured.percentiles[kP95]}});
  }
  Json result = {{"recordings", recordings},
                 {"base", extraction.measurements[extraction.base].path},
                 {"variant", name_of(fit.model->ude.variant())},
                 {"states", fit.model->ude.space().phases()},
                 {"loss", fit.curves.loss.back()},
                 {"steps", fit.curves.loss.size() - 1},
                 {"seconds_per_step", fit.seconds_per_step},
                 {"penalty", fit.regime.penalty}};
  for (const Queue& queue : network.queues) {
    if (!queue.is_delay()) result["processors"][queue.name] = queue.processors;
  }
  if (fit.folds > 0)
    result["left_out_error"] = {{"in_system", fit.in_system_error}, {"p95", fit.model->p95_error}};
  return result;
}

Table as_table(const Extraction& extraction, const Model& model) {
  Table rows = {{"recording", "shares", "rate", "in system", "model", "p95 ms", "model"}};
  for (const Measurement& measured : extraction.measurements) {
    const std::vector<double>& shares = measured.setting.shares;
    auto& row = rows.emplace_back(std::vector<std::string>{
        measured.path,
        shares.size() > kMostSharesShown ? "see --json" : fmt::format("{:.2f}", fmt::join(shares, " ")),
        fmt::format("{:.2f}", measured.setting.rate), fmt::format("{:.3f}", measured.in_system), "overload",
        fmt::format("{:.1f}", 1000 * measured.percentiles[kP95]), "overload"});
    try {
      const Prediction predicted = model.predict(measured.setting, {&kP95, 1});
      row[4] = fmt::format("{:.3f}", predicted.in_system);
      row[6] = fmt::format("{:.1f}", 1000 * predicted.percentiles[kP95]);
    } catch (const Overload& overload) {
      warn(fmt::format("{}: the model cannot reproduce it ({}): check --processors and --sample-rate",
                       measured.path, overload.what()));
    }
  }
  return rows;
}

std::vector<std::string> describe(const Extraction& extraction, const Fit& fit) {
  const Network& network = extraction.network;
  std::vector<std::string_view> replicas;
  for (const int32_t queue : network.replicas()) replicas.emplace_back(network.queues[queue].name);
  std::vector<std::string> sentences = {fmt::format(
      "Fitted {} with {} in {}. The base is {}.", name_of(fit.model->ude.variant()),
      counted(fit.model->ude.space().phases(), "state"), counted(std::ssize(fit.curves.loss) - 1, "step"),
      extraction.measurements[extraction.base].path)};
  if (!replicas.empty() && replicas.size() <= kMostSharesShown)
    sentences.push_back(fmt::format("The shares are those of {}.", fmt::join(replicas, ", ")));
  if (fit.folds > 0) {
    sentences.push_back(
        fmt::format("On recordings that were left out, the mean error is {:.1f}% for requests in the system "
                    "and {:.1f}% for p95.",
                    100 * fit.in_system_error, 100 * fit.model->p95_error));
  }
  return sentences;
}

void warn_of_guesses(const Extraction& extraction) {
  const Network& network = extraction.network;
  if (extraction.measurements.size() == 1) {
    warn(
        "with one recording this is the plain fluid model, which holds only near its weights: add recordings "
        "at other weights");
  }
  if (network.groups.empty())
    warn(
        "no service has several versions or instances: name a balanced group with --replicas or "
        "--replica-by");
  std::vector<std::string> estimates;
  for (const int32_t queue : extraction.estimated_queues) {
    estimates.push_back(fmt::format("{} {}", network.queues[queue].name, network.queues[queue].processors));
  }
  if (!estimates.empty())
    warn(fmt::format("without --processors, they were estimated: {}", fmt::join(estimates, ", ")));
}

void run(const FitFlags& flags, const CommonFlags& common) {
  std::vector<std::string> inputs = flags.recordings.paths;
  inputs.push_back(flags.recordings.base);
  if (flags.output.empty()) throw UsageError("--output needs a file's name");
  require_safe_outputs({flags.output, flags.report}, inputs);
  const Device device = fluid_device(common);
  const Extraction extraction = flags.recordings.extract();
  warn_of_guesses(extraction);

  ProgressBar bar("Fitting");
  const Fit fit = fluid::fit(extraction, {variant_named(flags.variant), common.seed, device,
                                          [&](double done) { bar.update(done); }, flags.solver.chosen()});
  bar.erase();
  save(*fit.model, flags.output);

  const std::vector<std::string> sentences = describe(extraction, fit);
  const Table table = as_table(extraction, *fit.model);
  if (!flags.report.empty()) write_file(flags.report, fit_report(sentences, table, extraction, fit));
  if (common.json) return print_json(as_json(extraction, fit));
  print_table(table, 2);
  fmt::print("\n");
  for (const std::string& sentence : sentences) fmt::print("{}\n", printable(sentence));
}

}  // namespace

Command fluid_fit_command(const CommonFlags& common) {
  const auto flags = std::make_shared<FitFlags>();
  std::vector<Option> options = flags->recordings.options();
  options.insert(options.end(), {{"-o,--output", &flags->output, "The model file to write", true},
                                 {.names = "--variant",
                                  .target = &flags->variant,
                                  .help = "How a network corrects the fluid model",
                                  .choices = {kVariantNames.begin(), kVariantNames.end()}},
                                 flags->solver.option(),
                                 report_option(flags->report)});
  return {"fluid fit", "Fit a model to recordings at different weights", options,
          [flags, &common] { run(*flags, common); }, true};
}

}  // namespace tailgrad
