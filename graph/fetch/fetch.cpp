#include "graph/fetch/fetch.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.h"
#include "base/files.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;  // Readers stream a reply whose keys are in the server's order.

constexpr int kVersion = 1;
constexpr int kDeepestJson = 64;
constexpr size_t kSmallestCap = 20;  // The limit that Jaeger's own page asks for.
constexpr size_t kLimitForAnInstant = 100'000;
constexpr int64_t kPointsInAReply = 1000;  // Prometheus refuses 11,000, and a cluster has many series.
constexpr int64_t kLeadUs = 300 * kMicrosPerSecond;  // So that the first requests have readings too.

bool is_deeper(const Json& value, int depth) {
  if (!value.is_structured()) return false;
  return depth == 0 || std::any_of(value.begin(), value.end(),
                                   [&](const Json& item) { return is_deeper(item, depth - 1); });
}

// Null unless it is an object.
Json parse_object(const std::string& text) {
  Json parsed = Json::parse(text, nullptr, false);
  require(!is_deeper(parsed, kDeepestJson), "a reply is nested over {} deep", kDeepestJson);
  return parsed.is_object() ? std::move(parsed) : Json();
}

// The hidden folder of one server's replies, with a note of how far each service or query has got.
class Part {
 public:
  // Starts afresh unless what is there was asked for in the same way.
  Part(const FetchPlan& plan, const char* name, const Json& source, Fetched& fetched)
      : folder_(plan.folder / fmt::format(".{}.part", name)), target_(plan.folder / name) {
    if (fs::exists(folder_ / kNote)) note_ = parse_object(read_file(folder_ / kNote));
    const Json wanted = {kVersion, plan.range, source};
    // The first part to be resumed decides the times.
    if (note_["source"] == wanted && (fetched.end_us == 0 || note_["end_us"] == fetched.end_us)) {
      fetched = {note_["start_us"], note_["end_us"], fetched.traces, fetched.samples, true};
      return;
    }
    if (fetched.end_us == 0) fetched = {plan.start_us, plan.end_us};
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    note_ = {{"version", kVersion},      {"source", wanted}, {"start_us", fetched.start_us},
             {"end_us", fetched.end_us}, {"files", 0},       {"items", 0},
             {"next_us", Json::object()}};
  }

  int64_t items() const { return note_["items"]; }
  int64_t next_us(const std::string& key, int64_t first_us) const {
    return note_["next_us"].value(key, first_us);
  }

  // A kill before the next advance() only makes the same file be written again.
  void save(std::string_view name, std::string_view text, int64_t items) {
    const int64_t number = note_["files"];
    write_file(folder_ / fmt::format("{}.{:06}.json", name, number), text);
    note_["files"] = number + 1;
    note_["items"] = this->items() + items;
  }

  void advance(const std::string& key, int64_t next_us) {
    note_["next_us"][key] = next_us;
    write_file(folder_ / kNote, note_.dump());
  }

  std::vector<fs::path> files(std::string_view name) const {
    std::vector<fs::path> paths(note_["files"].get<size_t>());
    for (size_t number = 0; number < paths.size(); ++number)
      paths[number] = folder_ / fmt::format("{}.{:06}.json", name, number);
    return paths;
  }

  // So that another try asks for the newest times again.
  void discard() const { fs::remove_all(folder_); }
  void publish() const { fs::rename(folder_, target_); }

 private:
  static constexpr const char* kNote = ".progress";

  fs::path folder_;
  fs::path target_;
  Json note_;
};

class TraceFetcher {
 public:
  TraceFetcher(FetchPlan& plan, Server& server, Part& part) : plan_(plan), server_(server), part_(part) {
    for (const fs::path& file : part.files("traces")) {
      Json saved = parse_object(read_file(file));
      keep_new(saved["data"]);
    }
  }

  // Returns how many traces there are.
  int64_t run(int64_t start_us, int64_t end_us) {
    std::vector<std::string> services = plan_.services;
    if (services.empty()) {
      for (const std::string name : list("/api/services", {})) {
        if (name != "jaeger-query" && name != "jaeger-all-in-one" && name != "jaeger")
          services.push_back(name);
      }
    }
    for (size_t service = 0; service < services.size(); ++service) {
      int64_t from_us = part_.next_us(services[service], start_us);
      for (int64_t width_us = end_us - from_us; from_us < end_us;) {
        const int64_t to_us = std::min(from_us + width_us, end_us);
        const std::optional<size_t> count = fetch_whole(services[service], from_us, to_us);
        if (!count) {
          width_us = (to_us - from_us) / 2;
          continue;
        }
        if (*count < doubtful_count() / 3) width_us = std::min(2 * width_us, end_us - start_us);
        from_us = to_us;
        part_.advance(services[service], from_us);
        const double share = static_cast<double>(from_us - start_us) / static_cast<double>(end_us - start_us);
        plan_.progress((static_cast<double>(service) + share) / static_cast<double>(services.size()));
      }
    }
    return std::ssize(spans_of_trace_);
  }

 private:
  Json list(std::string_view path, const Server::Parameters& parameters) {
    Json reply;
    server_.get(path, parameters,
                [&](const std::string& body) { return (reply = parse_object(body)).contains("data"); });
    if (!reply["errors"].empty())
      fail("{}{}: {}", server_.name(), path, server_.quote(reply["errors"].dump()));
    return reply["data"].is_null() ? Json::array() : std::move(reply["data"]);
  }

  // A server may have a lower limit than it is asked for, and does not say so. But that is no lower than its
  // longest reply, so any shorter one is whole.
  size_t doubtful_count() const {
    return std::min<size_t>(plan_.limit, std::max(kSmallestCap, longest_reply_));
  }

  // Both ends are included. Nothing if the range must be split.
  std::optional<size_t> fetch_whole(const std::string& service, int64_t from_us, int64_t to_us) {
    const bool is_instant = to_us - from_us <= 1;
    const size_t limit = is_instant ? kLimitForAnInstant : plan_.limit;
    Json traces = list("/api/traces", {{"service", service},
                                       {"start", std::to_string(from_us)},
                                       {"end", std::to_string(to_us)},
                                       {"limit", std::to_string(limit)}});
    const size_t count = traces.size();
    if (is_instant && (count >= limit || count == longest_reply_) && count >= kSmallestCap) {
      plan_.warn(fmt::format("{} traces of {} start in one microsecond of {}, and there may be more", count,
                             service, format_time(from_us)));
    }
    longest_reply_ = std::max(longest_reply_, count);
    if (!is_instant && count >= doubtful_count()) return std::nullopt;
    if (Json fresh = keep_new(traces); !fresh.empty()) {
      const auto added = static_cast<int64_t>(fresh.size());
      part_.save("traces", Json{{"data", std::move(fresh)}}.dump(), added);
    }
    return count;
  }

  // Each of a trace's services lists it. It is saved again only if it has grown.
  Json keep_new(Json& traces) {
    Json fresh = Json::array();
    for (Json& trace : traces) {
      size_t& known = spans_of_trace_[trace.at("traceID")];
      if (trace.at("spans").size() <= known) continue;
      known = trace.at("spans").size();
      fresh.push_back(std::move(trace));
    }
    return fresh;
  }

  FetchPlan& plan_;
  Server& server_;
  Part& part_;
  std::unordered_map<std::string, size_t> spans_of_trace_;
  size_t longest_reply_ = 0;
};

// Prometheus takes the rates, as only it knows when the counters were really read.
std::vector<std::pair<std::string, std::string>> usual_queries(int64_t step_us) {
  const int64_t window_s = std::max<int64_t>(120, step_us / kMicrosPerSecond);
  return {{"cpu", fmt::format("rate(container_cpu_usage_seconds_total[{}s])", window_s)},
          {"memory", "container_memory_working_set_bytes"},
          {"process_cpu", fmt::format("rate(process_cpu_seconds_total[{}s])", window_s)},
          {"process_memory", "process_resident_memory_bytes"}};
}

std::string seconds(int64_t time_us) {
  return fmt::format("{}.{:03}", time_us / kMicrosPerSecond, time_us / 1000 % 1000);
}

void fetch_query(FetchPlan& plan, Server& server, const std::string& name, const std::string& query,
                 const Fetched& range, Part& part) {
  const int64_t step_us = plan.step_us;
  const int64_t first_us = std::max<int64_t>(range.start_us - kLeadUs, 0) / step_us * step_us;
  for (int64_t from_us = part.next_us(name, first_us); from_us <= range.end_us;) {
    const int64_t points = std::min(kPointsInAReply, 1 + (range.end_us - from_us) / step_us);
    const Server::Parameters parameters = {{"query", query},
                                           {"start", seconds(from_us)},
                                           {"end", seconds(from_us + (points - 1) * step_us)},
                                           {"step", seconds(step_us)}};
    server.get("/api/v1/query_range", parameters, [&](const std::string& body) {
      Json reply = parse_object(body);
      if (!reply.contains("status")) return false;
      if (reply["status"] != "success") fail("{}: {}", server.name(), server.quote(reply["error"].dump()));
      if (!reply["warnings"].empty()) plan.warn(name + ": " + server.quote(reply["warnings"].dump()));
      size_t samples = 0;
      for (Json& series : reply["data"]["result"]) samples += series["values"].size();
      if (samples > 0) part.save(name, body, static_cast<int64_t>(samples));
      return true;
    });
    from_us += points * step_us;
    part.advance(name, from_us);
  }
}

}  // namespace

Fetched fetch(FetchPlan& plan) try {
  fs::create_directories(plan.folder);
  const Descriptor lock = locked(plan.folder, "another fetch");
  const auto require_vacant = [&](const char* name) {
    require(is_vacant(plan.folder / name), "{}: already holds something: fetch into a new folder",
            (plan.folder / name).string());
  };
  if (plan.jaeger) require_vacant("traces");
  if (plan.prometheus) require_vacant("metrics");
  Fetched fetched;
  const auto require_any = [&](int64_t count, const Server& server, std::string_view what, const Part& part) {
    if (count > 0) return;
    part.discard();
    fail("{} has no {} from {} to {}", server.name(), what, format_time(fetched.start_us),
         format_time(fetched.end_us));
  };
  std::vector<Part> parts;
  if (plan.jaeger) {
    Server& server = *plan.jaeger;
    Part& part = parts.emplace_back(plan, "traces", Json{server.name(), plan.services}, fetched);
    fetched.traces = TraceFetcher(plan, server, part).run(fetched.start_us, fetched.end_us);
    require_any(fetched.traces, server, "traces", part);
  }
  if (plan.prometheus) {
    Server& server = *plan.prometheus;
    Part& part =
        parts.emplace_back(plan, "metrics", Json{server.name(), plan.queries, plan.step_us}, fetched);
    for (const auto& [name, query] : plan.queries.empty() ? usual_queries(plan.step_us) : plan.queries) {
      const int64_t before = part.items();
      fetch_query(plan, server, name, query, fetched, part);
      if (!plan.queries.empty() && !fetched.resumed && part.items() == before)
        plan.warn("the query " + name + " gave no series");
    }
    fetched.samples = part.items();
    require_any(fetched.samples, server,
                plan.queries.empty() ? "container or process metrics (see --query)" : "such series", part);
  }
  for (const Part& part : parts) part.publish();
  return fetched;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot write: {}", error.path1().string(), error.code().message());
} catch (const Json::exception&) {
  fail("a reply, or what an earlier fetch left in {}, is not laid out as expected", plan.folder.string());
}

}  // namespace tailgrad
