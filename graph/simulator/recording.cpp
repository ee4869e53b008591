#include "graph/simulator/recording.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/random.h"
#include "graph/simulator/simulator.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int64_t kTracesPerFile = 1000;

Json jaeger_tag(const char* key, const char* value) {
  return {{"key", key}, {"type", "string"}, {"value", value}};
}

Json jaeger_trace(std::span<const SimulatedSpan> spans, uint64_t key) {
  const std::string trace_id = fmt::format("{:016x}", key);
  const auto id_of = [&](int64_t span) { return fmt::format("{:016x}", mix_keys(key, span)); };
  const auto process_of = [](const SimulatedSpan& span) {
    return span.step->service + (span.replica != nullptr ? '-' + span.replica->version : "");
  };
  Json listed = Json::array();
  Json processes = Json::object();
  const auto add_span = [&](int64_t id, const SimulatedSpan& span, const char* kind,
                            const std::string& process) {
    Json references = Json::array();
    if (span.parent >= 0) {
      references.push_back({{"refType", span.step->detached ? "FOLLOWS_FROM" : "CHILD_OF"},
                            {"traceID", trace_id},
                            {"spanID", id_of(span.parent)}});
    }
    listed.push_back({{"traceID", trace_id},
                      {"spanID", id_of(id)},
                      {"operationName", span.step->operation},
                      {"references", std::move(references)},
                      {"startTime", span.start_us},
                      {"duration", span.duration_us},
                      {"tags", Json::array({jaeger_tag("span.kind", kind)})},
                      {"processID", process}});
  };
  for (int32_t index = 0; index < std::ssize(spans); ++index) {
    SimulatedSpan span = spans[index];
    if (span.replica != nullptr && span.parent >= 0 && !span.step->detached) {
      const auto client = static_cast<int32_t>(index + spans.size());
      add_span(client,
               {span.step, span.parent, span.start_us - span.request_us,
                span.request_us + span.duration_us + span.reply_us},
               "client", process_of(spans[span.parent]));
      span.parent = client;
    }
    add_span(index, span, span.step->detached ? "consumer" : "server", process_of(span));
    Json tags = Json::array({jaeger_tag("deployment.environment", "simulated")});
    if (span.replica != nullptr) tags.push_back(jaeger_tag("service.version", span.replica->version.c_str()));
    processes[process_of(span)] = {{"serviceName", span.step->service}, {"tags", std::move(tags)}};
  }
  return {{"traceID", trace_id}, {"spans", std::move(listed)}, {"processes", std::move(processes)}};
}

std::string prometheus_reply(const Scenario& scenario, const Simulation& simulation, const char* metric,
                             double Scrape::* reading) {
  Json result = Json::array();
  for (size_t service = 0; service < scenario.services.size(); ++service) {
    Json values = Json::array();
    for (const Scrape& scrape : simulation.scrapes[service]) {
      values.push_back(
          {static_cast<double>(scrape.time_us) / kMicrosPerSecond, fmt::format("{:.10g}", scrape.*reading)});
    }
    const std::string& name = scenario.services[service].name;
    const Json labels = {
        {"__name__", metric}, {"container", name}, {"namespace", "simulated"}, {"pod", name + "-0"}};
    result.push_back({{"metric", labels}, {"values", std::move(values)}});
  }
  return Json{{"status", "success"}, {"data", {{"resultType", "matrix"}, {"result", std::move(result)}}}}
      .dump();
}

// A hidden folder, which readers pass over, for files that are not all there yet.
class Staging {
 public:
  explicit Staging(const fs::path& parent) {
    fs::create_directories(parent);
    for (int attempt = 0; path_.empty(); ++attempt) {
      const fs::path candidate = parent / fmt::format(".tailgrad-{}-{}", ::getpid(), attempt);
      if (fs::create_directory(candidate)) path_ = candidate;
    }
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path subfolder(const char* name) const {
    fs::create_directory(path_ / name);
    return path_ / name;
  }

 private:
  fs::path path_;
};

void require_unused(const fs::path& output) {
  const fs::file_status status = fs::symlink_status(output);
  require(!fs::exists(status) || (fs::is_directory(status) && fs::is_empty(output)),
          "{}: is already there, and would be mixed with simulated data: remove it or choose another folder",
          output.string());
}

// Adds to the counts in `recording`.
Simulation write_traces(const Scenario& scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                        Recording& recording, FunctionRef<void(int64_t)> progress) {
  std::string reply;
  int64_t written = 0;
  Simulation simulation = simulate(scenario, traces, seed, [&](std::span<const SimulatedSpan> spans) {
    const Json trace = jaeger_trace(spans, mix_keys(seed, written++));
    reply += reply.empty() ? "{\"data\":[\n" : ",\n";
    reply += trace.dump();
    recording.spans += std::ssize(trace["spans"]);
    progress(++recording.traces);
    if (written % kTracesPerFile != 0 && written != traces) return;
    reply += "\n],\"errors\":null}\n";
    write_file(folder / fmt::format("{:05}.json", (written - 1) / kTracesPerFile), reply);
    reply.clear();
  });
  recording.requests += simulation.requests;
  return simulation;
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
    scenario.start_us = simulation.scrapes[0].back().time_us;
  }
  for (size_t i = 0; i < staged.size(); ++i) fs::rename(staged[i], recording.setting_folders[i]);
  return recording;
}

}  // namespace

Recording record_simulation(const Scenario& scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                            FunctionRef<void(int64_t)> progress) try {
  if (!scenario.settings.empty()) return record_settings(scenario, traces, seed, folder, progress);
  Recording recording{folder / "traces", folder / "metrics"};
  require_unused(recording.traces_folder);
  require_unused(recording.metrics_folder);
  const Staging staging(folder);
  const fs::path staged_traces = staging.subfolder("traces");
  const fs::path staged_metrics = staging.subfolder("metrics");

  const Simulation simulation = write_traces(scenario, traces, seed, staged_traces, recording, progress);
  write_file(
      staged_metrics / "cpu.json",
      prometheus_reply(scenario, simulation, "container_cpu_usage_seconds_total", &Scrape::cpu_seconds));
  write_file(
      staged_metrics / "memory.json",
      prometheus_reply(scenario, simulation, "container_memory_working_set_bytes", &Scrape::memory_bytes));

  // A rename replaces an empty folder and nothing else.
  fs::rename(staged_metrics, recording.metrics_folder);
  fs::rename(staged_traces, recording.traces_folder);
  return recording;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot write: {}", folder.string(), error.code().message());
}

}  // namespace tailgrad
