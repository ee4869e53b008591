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

}  // namespace

Scenario built_in_scenario(std::string_view name) {
  require(name == "social-network", "there is no scenario '{}': try social-network", name);
  return social_network();
}

}  // namespace tailgrad
