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
  const auto id_of = [&](int32_t span) { return fmt::format("{:016x}", mix_keys(key, span)); };
  Json listed = Json::array();
  Json processes = Json::object();
  for (int32_t index = 0; index < std::ssize(spans); ++index) {
    const auto& [step, parent, start_us, duration_us] = spans[index];
    Json references = Json::array();
    if (parent >= 0) {
      references.push_back({{"refType", step->detached ? "FOLLOWS_FROM" : "CHILD_OF"},
                            {"traceID", trace_id},
                            {"spanID", id_of(parent)}});
    }
    listed.push_back(
        {{"traceID", trace_id},
         {"spanID", id_of(index)},
         {"operationName", step->operation},
         {"references", std::move(references)},
         {"startTime", start_us},
         {"duration", duration_us},
         {"tags", Json::array({jaeger_tag("span.kind", step->detached ? "consumer" : "server")})},
         {"processID", step->service}});
    processes[step->service] = {{"serviceName", step->service},
                                {"tags", Json::array({jaeger_tag("deployment.environment", "simulated")})}};
  }
  return {{"traceID", trace_id}, {"spans", std::move(listed)}, {"processes", std::move(processes)}};
}

std::string prometheus_reply(const Scenario& scenario, const Simulation& simulation, const char* metric,
                             double Scrape::*reading) {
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

}  // namespace

Recording record_simulation(const Scenario& scenario, int64_t traces, uint64_t seed, const fs::path& folder,
                            FunctionRef<void(int64_t)> progress) try {
  Recording recording{folder / "traces", folder / "metrics"};
  for (const fs::path& output : {recording.traces_folder, recording.metrics_folder}) {
    const fs::file_status status = fs::symlink_status(output);
    require(
        !fs::exists(status) || (fs::is_directory(status) && fs::is_empty(output)),
        "{}: is already there, and would be mixed with simulated data: remove it or choose another folder",
        output.string());
  }
  const Staging staging(folder);
  const fs::path staged_traces = staging.subfolder("traces");
  const fs::path staged_metrics = staging.subfolder("metrics");

  std::string reply;
  const Simulation simulation = simulate(scenario, traces, seed, [&](std::span<const SimulatedSpan> spans) {
    reply += reply.empty() ? "{\"data\":[\n" : ",\n";
    reply += jaeger_trace(spans, mix_keys(seed, recording.traces)).dump();
    recording.spans += std::ssize(spans);
    progress(++recording.traces);
    if (recording.traces % kTracesPerFile != 0 && recording.traces != traces) return;
    reply += "\n],\"errors\":null}\n";
    write_file(staged_traces / fmt::format("{:05}.json", (recording.traces - 1) / kTracesPerFile), reply);
    reply.clear();
  });
  recording.requests = simulation.requests;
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
