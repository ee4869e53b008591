#include "ode/fluid/experiment.h"

#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/fluid/flags.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "base/files.h"

namespace tailgrad {
namespace {

using namespace fluid;

struct ExperimentFlags {
  RecordingFlags training;
  std::vector<std::string> tests;
  GoalFlags goal;
  std::string folder;
  ExperimentSettings settings;
};

// They are extracted by themselves, so that nothing of them can reach the models.
std::vector<Measurement> measure_tests(const ExperimentFlags& flags, const Network& network) {
  RecordingFlags recordings = flags.training;
  recordings.paths = flags.tests;
  recordings.base.clear();
  Extraction tests = recordings.extract();
  const auto stations = [](const Network& of) {
    std::vector<std::string> names;
    for (const Queue& queue : of.queues) names.push_back(queue.is_delay() ? "" : queue.name);
    return names;
  };
  require(stations(tests.network) == stations(network),
          "the test recordings have other replicas than the training recordings");
  return std::move(tests.measurements);
}

void run(ExperimentFlags& flags, const CommonFlags& common) {
  std::filesystem::create_directories(flags.folder);
  const auto path_of = [&](size_t figure) {
    return std::filesystem::path(flags.folder) / fmt::format("figure{}.csv", figure + 2);
  };
  require_writable(path_of(0));
  const Extraction training = flags.training.extract();
  const std::vector<Measurement> tests = measure_tests(flags, training.network);
  ProgressBar bar("Training");
  flags.settings.fit = {.seed = common.seed, .device = fluid_device(common), .progress = [&](double done) {
                          bar.update(done);
                        }};
  flags.settings.goal = flags.goal.goal_for(training.network);
  if (flags.settings.goal.level != kLevels[kP95])
    throw UsageError("--limit: the experiment's limit is on p95");
  const Experiment experiment = run_experiment(training, tests, flags.settings);
  bar.erase();
  for (size_t figure = 0; figure < experiment.figures.size(); ++figure)
    write_file(path_of(figure), experiment.figures[figure]);

  std::vector<std::vector<std::string>> rows = {{"variant", "loss", "in system", "p95", "overloads"}};
  nlohmann::ordered_json scores;
  for (const auto& [name, loss, in_system, p95, overloads] : experiment.scores) {
    rows.push_back({name, fmt::format("{:.3g}", loss), fmt::format("{:.1f}%", 100 * in_system),
                    fmt::format("{:.1f}%", 100 * p95), std::to_string(overloads)});
    scores[name] = {
        {"loss", loss}, {"in_system_error", in_system}, {"p95_error", p95}, {"overloads", overloads}};
  }
  if (common.json) return print_json({{"variants", scores}});
  print_table(rows, 1);
  fmt::print("\nErrors are means over the test recordings and the seeds. Figures 2 to 5 are in {}\n",
             printable(flags.folder));
}

}  // namespace

Command fluid_experiment_command(const CommonFlags& common) {
  const auto flags = std::make_shared<ExperimentFlags>();
  std::vector<Option> options = flags->training.options();
  options.append_range(flags->goal.options());
  options.insert(
      options.end(),
      {{"--test", &flags->tests, "The recordings to score on", true},
       {"-o,--output", &flags->folder, "The folder that gets figure2.csv to figure5.csv", true},
       {"--seeds", &flags->settings.seeds, "Runs of each variant", false, 1, 100},
       {"--steps", &flags->settings.steps, "Of Adam, in each of the paper's variants", false, 1, 1e5}});
  return {"fluid experiment", "Compare the variants, as the UDE paper does", options,
          [flags, &common] { run(*flags, common); }, true};
}

}  // namespace tailgrad
