#include "graph/simulator/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/random.h"
#include "base/threads.h"
#include "graph/simulator/sampled.h"
#include "graph/simulator/writers.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTruthName = "truth.csv";
constexpr int64_t kTracesPerReply = 1000;
constexpr int64_t kTracesPerCsv = 5000;
constexpr int64_t kReadingsPerCsv = 500'000;

// A hidden folder, which readers pass over, for files that are not all there yet. It takes the place of any
// that a killed run left.
class Staging {
 public:
  explicit Staging(const fs::path& parent) : path_(parent / ".simulation.part") {
    fs::create_directories(parent);
    lock_ = locked(parent, "another simulation");
    fs::remove_all(path_);
    fs::create_directory(path_);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

  fs::path subfolder(const char* name) const {
    fs::create_directory(path_ / name);
    return path_ / name;
  }

 private:
  fs::path path_;
  Descriptor lock_;
};

void require_unused(const fs::path& output) {
  require(is_vacant(output),
          "{}: is already there, and would be mixed with simulated data: remove it or choose another folder",
          output.string());
}

// Adds to the counts in `recording`.
Simulation write_traces(const Scenario& scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                        Recording& recording, FunctionRef<void(int64_t)> progress) {
  std::string reply;
  int64_t written = 0;
  Simulation simulation = simulate(scenario, traces, seed, [&](std::span<const SimulatedSpan> spans) {
    reply += reply.empty() ? "{\"data\":[\n" : ",\n";
    recording.spans += append_jaeger_trace(reply, spans, mix_keys(seed, written++));
    progress(++recording.traces);
    if (written % kTracesPerReply != 0 && written != traces) return;
    reply += "\n],\"errors\":null}\n";
    write_file(folder / fmt::format("{:05}.json", (written - 1) / kTracesPerReply), reply);
    reply.clear();
  });
  recording.requests += simulation.requests;
  return simulation;
}

fs::path numbered_csv(const fs::path& folder, int64_t number) {
  return folder / fmt::format("{:05}.csv.zst", number);
}

void write_scrapes(const Scenario& scenario, const Simulation& simulation, const fs::path& folder) {
  MetricCsv csv(numbered_csv(folder, 0));
  for (size_t service = 0; service < scenario.services.size(); ++service) {
    for (const Scrape& scrape : simulation.scrapes[service]) csv.add(scenario.services[service].name, scrape);
  }
  csv.close();
}

void write_sampled_scrapes(const Scenario& scenario, const SampledRun& run, const fs::path& folder) {
  const int64_t monitored = std::ranges::count(scenario.services, true, &Scenario::Service::monitored);
  if (monitored == 0) return;
  const int64_t per_file = 1 + kReadingsPerCsv / monitored;
  parallel_parts(static_cast<int>((run.intervals() + per_file - 1) / per_file), [&](int file) {
    MetricCsv csv(numbered_csv(folder, file));
    run.scrapes(
        file * per_file, std::min((file + 1) * per_file, run.intervals()),
        [&](size_t service, const Scrape& scrape) { csv.add(scenario.services[service].name, scrape); });
    csv.close();
  });
}

// A file for each thread at a time, so that memory does not grow with the traces. Adds to `recording`.
void write_sampled_traces(const SampledRun& run, int64_t traces, uint64_t seed, const fs::path& folder,
                          std::ostream* truth, Recording& recording, FunctionRef<void(int64_t)> progress) {
  struct Part {
    int64_t spans = 0;
    std::string truth;
  };
  while (recording.traces < traces) {
    const int64_t files_left = (traces - recording.traces + kTracesPerCsv - 1) / kTracesPerCsv;
    std::vector<Part> parts(std::min<int64_t>(files_left, thread_count()));
    parallel_parts(static_cast<int>(parts.size()), [&](int number) {
      const int64_t begin = recording.traces + number * kTracesPerCsv;
      SpanCsv csv(numbered_csv(folder, begin / kTracesPerCsv));
      run.traces(
          begin, std::min(begin + kTracesPerCsv, traces), truth != nullptr, [&](const SampledTrace& trace) {
            const uint64_t id = sampled_trace_id(seed, trace.number);
            csv.add(trace.spans, id);
            parts[number].spans += std::ssize(trace.spans);
            if (truth == nullptr) return;
            const SimulatedSpan& root = trace.spans[0];
            parts[number].truth += fmt::format(
                "{:x},{},{},{},{:.3f},{:.3f}\n", id, root.step->service, root.step->operation, root.start_us,
                static_cast<double>(root.duration_us) / 1000, fmt::join(trace.truth_ms, ","));
          });
      csv.close();
    });
    for (const Part& part : parts) {
      recording.spans += part.spans;
      if (truth != nullptr) *truth << part.truth;
    }
    recording.traces = std::min(recording.traces + std::ssize(parts) * kTracesPerCsv, traces);
    progress(recording.traces);
  }
}

Recording record_settings(Scenario scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                          FunctionRef<void(int64_t)> progress) {
  Recording recording;
  for (const Scenario::Setting& setting : scenario.settings) {
    require_unused(recording.setting_folders.emplace_back(folder / setting.name));
  }
  const Staging staging(folder);
  std::vector<fs::path> staged;
  for (const auto& [name, weights] : scenario.settings) {
    staged.push_back(staging.subfolder(name.c_str()));
    const Simulation simulation =
        write_traces(with_weights(scenario, weights), traces, mix_keys(seed, staged.size()), staged.back(),
                     recording, progress);
    scenario.start_us = simulation.last_scrape_us;
  }
  for (size_t i = 0; i < staged.size(); ++i) fs::rename(staged[i], recording.setting_folders[i]);
  return recording;
}

}  // namespace

Recording record_simulation(const Scenario& scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                            FunctionRef<void(int64_t)> progress, bool with_truth) try {
  const bool sampled = scenario.engine == Scenario::Engine::kSampled;
  require(sampled || !with_truth,
          "the true quantiles are known only for a scenario whose engine is 'sampled'");
  if (!scenario.settings.empty()) return record_settings(scenario, traces, seed, folder, progress);
  Recording recording{folder / "traces", folder / "metrics"};
  require_unused(recording.traces_folder);
  require_unused(recording.metrics_folder);
  // Even unasked for, one that is there would pass for the truth of these traces.
  require_unused(folder / kTruthName);
  const Staging staging(folder);
  const fs::path staged_traces = staging.subfolder("traces");
  const fs::path staged_metrics = staging.subfolder("metrics");

  if (sampled) {
    const SampledRun run(scenario, traces, seed);
    recording.requests = run.requests();
    std::ofstream truth;
    if (with_truth) {
      truth.open(staging.path() / kTruthName);
      truth << "trace_id,service,operation,start_us,latency_ms,p50_ms,p95_ms,p99_ms\n";
    }
    write_sampled_traces(run, traces, seed, staged_traces, with_truth ? &truth : nullptr, recording,
                         progress);
    write_sampled_scrapes(scenario, run, staged_metrics);
    if (with_truth) {
      recording.truth_file = folder / kTruthName;
      truth.close();
      require(truth.good(), "{}: cannot write", recording.truth_file.string());
      fs::rename(staging.path() / kTruthName, recording.truth_file);
    }
  } else {
    write_scrapes(scenario, write_traces(scenario, traces, seed, staged_traces, recording, progress),
                  staged_metrics);
  }

  // A rename replaces an empty folder and nothing else.
  fs::rename(staged_metrics, recording.metrics_folder);
  fs::rename(staged_traces, recording.traces_folder);
  return recording;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot write: {}", folder.string(), error.code().message());
}

}  // namespace tailgrad
