#include "graph/simulator/scenario.h"

#include "base/error.h"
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

// Modelled on DeathStarBench's Social Network. The costs are invented.
Scenario social_network() {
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

  return {.services = {{.name = "nginx", .cores = 2, .memory_mib = 128},
                       {.name = "compose-post", .leak_kib = 40},
                       {.name = "user"},
                       {.name = "text", .background_cores = 0.9},
                       {.name = "url-shorten"},
                       {.name = "media", .memory_mib = 512},
                       {.name = "social-graph"},
                       {.name = "home-timeline", .leak_kib = 8},
                       {.name = "user-timeline"},
                       {.name = "timeline-cache", .memory_mib = 512},
                       {.name = "timeline-db", .memory_mib = 1024, .background_cores = 0.9},
                       {.name = "post-storage", .leak_kib = 4, .background_cores = 0.9},
                       {.name = "post-cache", .memory_mib = 512},
                       {.name = "post-db", .memory_mib = 1024, .background_cores = 0.9}},
          .apis = {{0.5, {"nginx", "GET /home-timeline", 1.5, {{home_timeline}}}},
                   {0.3, {"nginx", "GET /user-timeline", 1.5, {{user_timeline}}}},
                   {0.2, {"nginx", "POST /compose", 2, {{compose_post}}}}},
          .start_us = parse_time("2024-03-04T08:00:00Z"),
          .duration_s = 2 * 3600,
          .requests_per_s = 45,
          .load_swing = 0.55,
          .load_period_s = 1200,
          .scrape_interval_s = 15,
          .default_traces = 6000};
}

// Poisson arrivals at a steady rate, for as long as it takes to trace nearly every one of them.
Scenario steadily_loaded(std::vector<Scenario::Service> services, Step root, double requests_per_s,
                         int64_t traces) {
  return {.services = std::move(services),
          .apis = {{1, std::move(root)}},
          .start_us = parse_time("2024-03-04T08:00:00Z"),
          .requests_per_s = requests_per_s,
          .load_period_s = 1,
          .scrape_interval_s = 15,
          .default_traces = traces,
          .load_drift = 0};
}

// After the UDE paper's application: a slow back end at the edge and a faster one far away. The costs are
// invented.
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

Scenario with_weights(Scenario scenario, const std::map<std::string, double>& weights) {
  size_t found = 0;
  for (Scenario::Service& service : scenario.services) {
    for (Scenario::Replica& replica : service.replicas) {
      const auto weight = weights.find(service.name + '-' + replica.version);
      if (weight == weights.end()) continue;
      replica.weight = weight->second;
      ++found;
    }
  }
  require(found == weights.size(), "a weight is for none of the scenario's replicas");
  return scenario;
}

Scenario built_in_scenario(std::string_view name) {
  if (name == "face-detect") return face_detect();
  if (name == "shop") return shop();
  require(name == "social-network", "there is no scenario '{}': try social-network, face-detect or shop",
          name);
  return social_network();
}

}  // namespace tailgrad
