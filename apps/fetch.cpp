#include "graph/fetch/fetch.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "apps/amounts.h"
#include "apps/commands.h"
#include "apps/printing.h"
#include "apps/progress.h"
#include "base/error.h"
#include "base/files.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

struct FetchFlags {
  std::string jaeger;
  std::string prometheus;
  std::string jaeger_token_file;
  std::string prometheus_token_file;
  std::string since = "1h";
  std::string until;
  std::string step = "15s";
  std::string output;
  std::vector<std::string> services;
  std::vector<std::string> queries;
  int limit = FetchPlan().limit;
  Patience patience;
};

// Never a flag's value, which other users of the machine can see.
std::string token_of(const std::string& file, const char* variable) {
  const char* set = std::getenv(variable);
  std::string token = !file.empty() ? read_text_file(file) : set != nullptr ? set : "";
  return token.erase(token.find_last_not_of(" \t\r\n") + 1).erase(0, token.find_first_not_of(" \t\r\n"));
}

// A time, or a length of time before `end_us`.
int64_t time_or_age(const std::string& text, int64_t end_us) {
  const bool is_age =
      text.ends_with('s') || text.ends_with('m') || text.ends_with('h') || text.ends_with('d');
  return is_age && !text.contains(':') ? end_us - parse_duration(text) : parse_time(text);
}

std::pair<std::string, std::string> named_query(const std::string& text) {
  const size_t end =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:");
  if (end == std::string::npos && !text.empty()) return {text, text};
  require(end > 0 && end != std::string::npos && text[end] == '=', "--query: '{}' is not like cpu=EXPRESSION",
          text);
  return {text.substr(0, end), text.substr(end + 1)};
}

FetchPlan plan_of(const FetchFlags& flags) try {
  require(!flags.jaeger.empty() || !flags.prometheus.empty(), "fetch needs --jaeger, --prometheus or both");
  require(!flags.output.empty(), "--output needs a folder's name");
  using std::chrono::microseconds;
  const int64_t now_us =
      std::chrono::floor<microseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
  FetchPlan plan{.folder = flags.output,
                 .end_us = flags.until.empty() ? now_us : time_or_age(flags.until, now_us),
                 .range = flags.since + " to " + flags.until,
                 .services = flags.services,
                 .limit = flags.limit,
                 .step_us = parse_duration_us(flags.step, "--step") / 1000 * 1000};
  plan.start_us = time_or_age(flags.since, plan.end_us);
  require(plan.start_us >= 0 && plan.start_us < plan.end_us, "--since must be after 1970 and before --until");
  require(plan.step_us > 0, "--step must be 1ms or more");
  for (const std::string& text : flags.queries) {
    const auto query = named_query(text);
    require(std::ranges::none_of(plan.queries, [&](const auto& other) { return other.first == query.first; }),
            "--query: two are called {}", query.first);
    plan.queries.push_back(query);
  }
  return plan;
} catch (const Error& error) {
  throw UsageError(error.what());
}

void run_fetch(const FetchFlags& flags, const CommonFlags& common) {
  FetchPlan plan = plan_of(flags);
  ProgressBar bar("Fetching");
  plan.progress = [&](double done) { bar.update(done); };
  plan.warn = [&](const std::string& message) {
    bar.erase();
    warn(message);
  };
  if (!flags.jaeger.empty()) {
    plan.jaeger.emplace(flags.jaeger, token_of(flags.jaeger_token_file, "TAILGRAD_JAEGER_TOKEN"),
                        flags.patience, plan.warn);
  }
  if (!flags.prometheus.empty()) {
    plan.prometheus.emplace(flags.prometheus,
                            token_of(flags.prometheus_token_file, "TAILGRAD_PROMETHEUS_TOKEN"),
                            flags.patience, plan.warn);
  }
  const Fetched fetched = fetch(plan);
  bar.erase();
  if (common.json) {
    return print_json({{"traces", fetched.traces},
                       {"samples", fetched.samples},
                       {"start_us", fetched.start_us},
                       {"end_us", fetched.end_us},
                       {"resumed", fetched.resumed}});
  }
  fmt::print("{} {} and {}, from {} to {}, into {}\n", fetched.resumed ? "Finished fetching" : "Fetched",
             counted(fetched.traces, "trace"), counted(fetched.samples, "metric sample"),
             format_time(fetched.start_us), format_time(fetched.end_us), printable(flags.output));
}

}  // namespace

Command fetch_command(const CommonFlags& common) {
  const auto flags = std::make_shared<FetchFlags>();
  return {
      "fetch",
      "Download traces from Jaeger and metrics from Prometheus; run it again to resume",
      {{"--jaeger", &flags->jaeger, "The address of Jaeger's UI, such as http://localhost:16686"},
       {"--prometheus", &flags->prometheus, "The address of Prometheus, such as http://localhost:9090"},
       {"-o,--output", &flags->output, "The folder that gets traces/ and metrics/", true},
       {"--since", &flags->since, "A time, or a length of time before the end"},
       {"--until", &flags->until, "A time, or a length of time ago (default: now)"},
       {"--service", &flags->services, "Only the traces that pass through these services"},
       {"--query", &flags->queries, "FEATURE=EXPRESSION in PromQL, in place of the usual CPU and memory"},
       {"--step", &flags->step, "The time between samples of a metric"},
       {"--jaeger-token-file", &flags->jaeger_token_file, "In place of $TAILGRAD_JAEGER_TOKEN"},
       {"--prometheus-token-file", &flags->prometheus_token_file, "In place of $TAILGRAD_PROMETHEUS_TOKEN"},
       {"--limit", &flags->limit, "Traces to ask for at once; it does not limit the total", false, 2, 1e5},
       {"--timeout", &flags->patience.timeout_s, "Seconds to wait for one reply", false, 0.01, 86400},
       {"--retries", &flags->patience.retries, "How often to ask again after a fault", false, 0, 100}},
      [flags, &common] { run_fetch(*flags, common); }};
}

}  // namespace tailgrad
