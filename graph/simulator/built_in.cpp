// The built-in scenarios. All their costs are invented.

#include <fmt/format.h>

#include "base/error.h"
#include "graph/simulator/alibaba.h"
#include "graph/simulator/scenario.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Step = Scenario::Step;

Step sometimes(double probability, Step step) {
  step.probability = probability;
  return step;
}

Step not_awaited(Step step) {
  step.detached = true;
  return step;
}

Step on_miss(std::string cache, Step step) {
  step.on_miss = std::move(cache);
  return step;
}

Step retried(double timeout_ms, Step step) {
  step.timeout_ms = timeout_ms;
  step.retries = 1;
  return step;
}

// Asks a cache, and a database if it misses.
Step cached(const char* service, const char* operation, double work_ms, const char* cache, const Step& find) {
  return {service, operation, work_ms, {{{cache, "get", 0.5}}, {on_miss(cache, retried(150, find))}}};
}

std::vector<Scenario::Api> social_network_apis() {
  const Step read_posts =
      cached("post-storage", "ReadPosts", 4.5, "post-storage-memcached", {"post-storage-mongodb", "find", 7});
  const Step home_timeline = {
      "home-timeline", "ReadHomeTimeline", 3.6, {{{"home-timeline-redis", "range", 1.6}}, {read_posts}}};
  Step user_timeline = cached("user-timeline", "ReadUserTimeline", 5, "user-timeline-redis",
                              {"user-timeline-mongodb", "find", 9});
  user_timeline.stages.push_back({read_posts});

  const Step urls = {"url-shorten",
                     "ComposeUrls",
                     5,
                     {{{"url-shorten-mongodb", "insert", 6}}, {{"url-shorten-memcached", "set", 0.5}}}};
  const Step mentions =
      cached("user-mention", "ComposeUserMentions", 4, "user-memcached", {"user-mongodb", "find", 8});
  const Step text = {"text", "ComposeText", 9, {{sometimes(0.4, urls), sometimes(0.5, mentions)}}};
  const Step upload = {"media-frontend",
                       "UploadMedia",
                       22,
                       {{{"media-mongodb", "insert", 14}}, {{"media-memcached", "set", 1}}}};
  const Step followers =
      cached("social-graph", "GetFollowers", 6, "social-graph-redis", {"social-graph-mongodb", "find", 12});
  const Step fan_out = {
      "write-home-timeline", "FanOut", 7, {{followers}, {{"home-timeline-redis", "add", 3}}}};
  const Step compose_post = {
      "compose-post",
      "ComposePost",
      7,
      {{{"unique-id", "ComposeUniqueId", 0.4}},
       {retried(100, {"user", "ComposeCreator", 2.5}), text, {"media", "ComposeMedia", 1}},
       {{"compose-post-redis", "set", 1}},
       {{"post-storage", "StorePost", 2.5, {{{"post-storage-mongodb", "insert", 5}}}},
        {"user-timeline", "WriteUserTimeline", 2.5, {{{"user-timeline-mongodb", "update", 6}}}}},
       {{"write-home-timeline-rabbitmq", "publish", 1.5, {{not_awaited(fan_out)}}}}}};
  return {{0.5, {"nginx", "GET /home-timeline", 2, {{home_timeline}}}},
          {0.3, {"nginx", "GET /user-timeline", 2, {{user_timeline}}}},
          {0.2, {"nginx", "POST /compose", 3, {{sometimes(0.2, upload)}, {compose_post}}}}};
}

// DeathStarBench's Social Network, under the load of the PERT-GNN paper (section 5.1.1).
Scenario social_network() {
  constexpr double kHour = 3600;
  using Fault = Scenario::Fault;
  const Fault compaction = {.duration_s = 600, .every_s = 2 * kHour, .background_cores = 0.4};
  const Fault neighbour = {.duration_s = 1200, .every_s = 6 * kHour, .background_cores = 0.4};
  const Fault slow = {.duration_s = 900, .every_s = 8 * kHour, .slowness = 1.7};
  const Fault failing = {.duration_s = 600, .every_s = 12 * kHour, .slowness = 4, .errors = 0.3};
  const Fault eviction = {.duration_s = 900, .every_s = 8 * kHour, .cache_loss = 0.3};
  const auto cache = [&](const char* name, double hit_rate) {
    return Scenario::Service{.name = name, .memory_mib = 512, .hit_rate = hit_rate, .faults = {eviction}};
  };
  const auto database = [&](const char* name) {
    return Scenario::Service{.name = name, .memory_mib = 1024, .faults = {compaction}};
  };
  return {.services = {{.name = "nginx", .cores = 2, .memory_mib = 128, .faults = {neighbour}},
                       {.name = "compose-post", .leak_kib = 2},
                       {.name = "compose-post-redis"},
                       {.name = "unique-id"},
                       {.name = "text", .faults = {neighbour}},
                       {.name = "url-shorten"},
                       {.name = "url-shorten-memcached"},
                       database("url-shorten-mongodb"),
                       {.name = "user-mention"},
                       {.name = "user", .faults = {failing}},
                       cache("user-memcached", 0.8),
                       database("user-mongodb"),
                       {.name = "media-frontend", .memory_mib = 512, .faults = {slow}},
                       {.name = "media"},
                       {.name = "media-memcached"},
                       database("media-mongodb"),
                       {.name = "post-storage", .cores = 2, .faults = {slow, neighbour}},
                       cache("post-storage-memcached", 0.85),
                       database("post-storage-mongodb"),
                       {.name = "user-timeline", .faults = {slow}},
                       cache("user-timeline-redis", 0.7),
                       database("user-timeline-mongodb"),
                       {.name = "home-timeline", .leak_kib = 0.5},
                       {.name = "home-timeline-redis", .memory_mib = 512, .faults = {neighbour}},
                       {.name = "write-home-timeline", .faults = {neighbour}},
                       {.name = "write-home-timeline-rabbitmq"},
                       {.name = "social-graph", .faults = {slow}},
                       cache("social-graph-redis", 0.75),
                       database("social-graph-mongodb")},
          .apis = social_network_apis(),
          .start_us = parse_time("2024-03-04T00:00:00Z"),
          .duration_s = 7 * 24 * kHour,
          .requests_per_s = 155,
          .rhythm = {55,  40,  30,  25,  25,  30,  45,  65,  85,  105, 125, 150,
                     165, 150, 120, 105, 100, 110, 130, 160, 180, 170, 130, 85},
          .scrape_interval_s = 5,
          .default_traces = 50'000,
          .load_drift = 0.08,
          .load_drift_s = 900,
          .engine = Scenario::Engine::kSampled};
}

// Half of it, short enough to run event by event.
Scenario small_social_network() {
  const Step read_posts = {"post-storage",
                           "ReadPosts",
                           5,
                           {{{"post-cache", "get", 0.6}}, {sometimes(0.3, {"post-db", "find", 9})}}};
  const Step home_timeline = {
      "home-timeline", "ReadHomeTimeline", 4, {{{"timeline-cache", "range", 1}}, {read_posts}}};
  const Step user_timeline = {
      "user-timeline",
      "ReadUserTimeline",
      5,
      {{{"timeline-cache", "range", 1}}, {sometimes(0.4, {"timeline-db", "find", 14})}, {read_posts}}};

  const Step text = {"text", "ComposeText", 14, {{sometimes(0.4, {"url-shorten", "ComposeUrls", 6})}}};
  const Step fan_out = {"home-timeline",
                        "WriteHomeTimeline",
                        6,
                        {{{"social-graph", "GetFollowers", 12}}, {{"timeline-cache", "add", 3}}}};
  const Step compose_post = {
      "compose-post",
      "ComposePost",
      8,
      {{{"user", "ComposeCreator", 1.5}, text, sometimes(0.25, {"media", "ComposeMedia", 35})},
       {{"post-storage", "StorePost", 3, {{{"post-db", "insert", 10}}}},
        {"user-timeline", "WriteUserTimeline", 4, {{{"timeline-db", "update", 12}}}}},
       {not_awaited(fan_out)}}};

  const Scenario::Fault compaction = {.duration_s = 150, .every_s = 450, .background_cores = 0.55};
  return {.services = {{.name = "nginx", .cores = 2, .memory_mib = 128},
                       {.name = "compose-post", .leak_kib = 40},
                       {.name = "user"},
                       {.name = "text", .faults = {compaction}},
                       {.name = "url-shorten"},
                       {.name = "media", .memory_mib = 512},
                       {.name = "social-graph"},
                       {.name = "home-timeline", .leak_kib = 8},
                       {.name = "user-timeline"},
                       {.name = "timeline-cache", .memory_mib = 512},
                       {.name = "timeline-db", .memory_mib = 1024, .faults = {compaction}},
                       {.name = "post-storage",
                        .leak_kib = 4,
                        .faults = {{.duration_s = 150, .every_s = 450, .background_cores = 0.4}}},
                       {.name = "post-cache", .memory_mib = 512},
                       {.name = "post-db", .memory_mib = 1024, .faults = {compaction}}},
          .apis = {{0.5, {"nginx", "GET /home-timeline", 1.5, {{home_timeline}}}},
                   {0.3, {"nginx", "GET /user-timeline", 1.5, {{user_timeline}}}},
                   {0.2, {"nginx", "POST /compose", 2, {{compose_post}}}}},
          .start_us = parse_time("2024-03-04T08:00:00Z"),
          .duration_s = 2 * 3600,
          .requests_per_s = 45,
          .rhythm = {0.45, 0.6, 1, 1.4, 1.55, 1.4, 1, 0.6},
          .load_period_s = 1200};
}

// Poisson arrivals at a steady rate, for as long as it takes to trace nearly every one of them.
Scenario steadily_loaded(std::vector<Scenario::Service> services, Step root, double requests_per_s,
                         int64_t traces) {
  return {.services = std::move(services),
          .apis = {{1, std::move(root)}},
          .start_us = parse_time("2024-03-04T08:00:00Z"),
          .requests_per_s = requests_per_s,
          .default_traces = traces,
          .load_drift = 0};
}

// After the UDE paper's application: a slow back end at the edge and a faster one far away.
Scenario face_detect() {
  Scenario scenario = steadily_loaded(
      {{.name = "frontend", .cores = 4},
       {.name = "backend", .cores = 4, .contention = 0.45, .replicas = {{"v1", 1.25, 2}, {"v2", 1, 45}}}},
      {"frontend", "POST /detect", 38, {{{"backend", "detect", 128}}}}, 14, 4000);
  for (const int percent : {10, 30, 50, 70, 90, 60}) {
    scenario.settings.push_back(
        {fmt::format("p{:03}", percent), {{"backend-v1", percent}, {"backend-v2", 100 - percent}}});
  }
  return scenario;
}

// Two balanced groups of three replicas, one behind the other.
Scenario shop() {
  const Step search = {
      "search", "Find", 30, {{{"index", "Lookup", 12}}, {sometimes(0.3, {"index", "Lookup", 12})}}};
  Scenario scenario = steadily_loaded(
      {{.name = "web", .cores = 2},
       {.name = "search",
        .cores = 2,
        .contention = 0.2,
        .replicas = {{"v1", 0.7, 1}, {"v2", 1, 3}, {"v3", 1.5, 8}}},
       {.name = "index", .cores = 1, .replicas = {{"v1", 0.6, 0.5}, {"v2", 1, 2}, {"v3", 1.6, 4}}},
       {.name = "audit"}},
      {"web", "GET /search", 6, {{search}, {not_awaited({"audit", "Record", 5})}}}, 50, 6000);
  constexpr double kWeights[][6] = {{6, 3, 1, 1, 6, 3}, {1, 6, 3, 6, 3, 1}, {1, 4, 5, 2, 3, 5},
                                    {7, 1, 2, 7, 1, 2}, {2, 7, 1, 2, 7, 1}, {1, 1, 1, 1, 1, 1}};
  for (const auto& weights : kWeights) {
    Scenario::Setting setting{fmt::format("setting-{}", scenario.settings.size() + 1)};
    for (int i = 0; i < 6; ++i)
      setting.weights[fmt::format("{}-v{}", i < 3 ? "search" : "index", i % 3 + 1)] = weights[i];
    scenario.settings.push_back(std::move(setting));
  }
  return scenario;
}

}  // namespace

Scenario built_in_scenario(std::string_view name) {
  if (name == "social-network") return social_network();
  if (name == "alibaba") return alibaba_scenario();
  if (name == "small-social-network") return small_social_network();
  if (name == "face-detect") return face_detect();
  require(name == "shop", "there is no scenario '{}': try {}, or a file", name,
          fmt::to_string(fmt::join(kBuiltInScenarios, ", ")));
  return shop();
}

}  // namespace tailgrad
