#include <gmock/gmock.h>

#include <fstream>
#include <queue>

#include "base/random.h"
#include "graph/times.h"
#include "ode/fluid/control/log_marks.h"
#include "ode/fluid/control/policy.h"
#include "tests/scratch_folder.h"

namespace tailgrad::fluid {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Action = Decision::Action;

// Two servers of four workers each, in simulated time, with a controller's memory.
struct Farm {
  static constexpr int64_t kStartUs = 1'700'000'000 * kMicrosPerSecond;

  Farm(int fast, int slow) : servers{{"app", "fast", fast}, {"app", "slow", slow}} {}

  // Half a minute of HAProxy's log, with the slow requests of another backend among them.
  Recording log() {
    watch = {{kStartUs, kStartUs + 30 * kMicrosPerSecond}, servers};
    Recording logged{"log", {{"app", "", "fast"}, {"app", "", "slow"}, {"images", "", "other"}}, {"GET /"}};
    std::array<std::array<double, 4>, 2> free_at{};
    for (double time = 0; (time += random.exponential(0.02)) < 30;) {
      const int32_t server = random.uniform() < shares_of(servers)[0] ? 0 : 1;
      double& done = *std::ranges::min_element(free_at[server]);
      done = std::max(done, time) + random.exponential(means[server] / 2) +
             random.exponential(means[server] / 2);
      const Interval own{kStartUs + std::llround(time * 1e6), kStartUs + std::llround(done * 1e6)};
      if (done < 30) {
        logged.requests.push_back({{server, 0, own, own}});
        ++servers[server].chosen;
      }
      logged.requests.push_back({{2, 0, {own.start_us, own.start_us + 3'000'000}}});
    }
    watch.after = servers;
    return logged;
  }

  Window window() {
    Recording logged = log();
    return window_of(std::move(logged), watch, 0.95);
  }

  Decision step() {
    Decision decision = decide(policy, servers, window(), state);
    for (Server& server : servers)
      server.weight = decision.weights.empty() ? server.weight : decision.weights.at(server.id());
    return decision;
  }

  std::vector<Server> servers;
  std::array<double, 2> means{0.02, 0.04};
  Policy policy{.costs = {{"", 1}, {"app/fast", 10}},
                .processors = {{"", 4}},
                .goal = {.limit = 0.2, .margin = 0.1, .floor = 0.1}};
  ControlState state{.backends = {"app"}};
  Random random{1};
  Watch watch;
};

TEST(Control, TakesBoundedStepsDownToTheFloor) {
  Farm farm(1, 1);
  for (const int expected : {35, 20, 10}) {
    EXPECT_EQ(farm.step().action, Action::move);
    EXPECT_EQ(farm.servers[0].weight, expected);
  }
  EXPECT_EQ(farm.step().action, Action::keep);
  EXPECT_EQ(farm.state.windows.size(), 4);
}

TEST(Control, LiftsAServerToTheFloorFirst) {
  Farm farm(256, 1);
  EXPECT_EQ(farm.step().weights, (Weights{{"app/fast", 90}, {"app/slow", 10}}));
}

TEST(Control, GoesBackAndForgetsWhenAServerSlowsDown) {
  Farm farm(7, 3);
  farm.step();
  farm.means[1] = 0.2;
  const Decision back = farm.step();
  EXPECT_EQ(back.action, Action::revert);
  EXPECT_EQ(back.weights, (Weights{{"app/fast", 7}, {"app/slow", 3}}));
  EXPECT_EQ(farm.step().action, Action::move);
  EXPECT_EQ(farm.servers[1].weight, 15);
  EXPECT_EQ(farm.state.windows.size(), 1);
}

TEST(Control, TakesAShorterStepAfterGoingBack) {
  Farm farm(50, 50);
  farm.step();
  farm.means[1] = 0.2;
  ASSERT_EQ(farm.step().action, Action::revert);
  farm.means[1] = 0.04;
  farm.step();
  EXPECT_NEAR(farm.servers[1].weight, 57.5, 0.6);
}

TEST(Control, NeverGoesBackToWeightsOfOtherServersOrAnotherLimit) {
  Farm farm(50, 50);
  farm.step();
  farm.policy.goal.limit = 0.01;
  EXPECT_NE(farm.step().action, Action::revert);
  farm.state.last_good = {{{"app/fast", 9}, {"app/gone", 1}}, 0.95, 0.001};
  EXPECT_NE(farm.step().action, Action::revert);
}

TEST(ControlWindow, RefusesStaleOrMissingData) {
  Farm farm(50, 50);
  const Recording logged = farm.log();
  const auto expect_refusal = [&](const Watch& watch, const char* cause, double level = 0.95) {
    EXPECT_THAT([&] { window_of(logged, watch, level); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  EXPECT_THAT(window_of(logged, farm.watch, 0.95).recording.places, testing::SizeIs(2));
  expect_refusal(farm.watch, "too few", 0.999);
  for (const int64_t late_s : {-3600, 20, 3600}) {
    Watch watch = farm.watch;
    watch.time.start_us += late_s * kMicrosPerSecond;
    watch.time.end_us += late_s * kMicrosPerSecond;
    expect_refusal(watch, "stale");
  }
  Watch watch = farm.watch;
  watch.after[1].chosen *= 2;
  expect_refusal(watch, "app/slow finished");
  watch.after[0].name = watch.after[1].name = "renamed";
  expect_refusal(watch, "no new request names a server");
}

TEST(ControlWindow, FindsServersAmongTheVersionsInTraces) {
  Farm farm(50, 50);
  farm.servers = {{"app", "shop-v1", 50}, {"app", "shop-v2", 50}};
  farm.policy.costs = {{"shop-v1", 10}, {"shop-v2", 1}};
  Recording logged = farm.log();
  logged.places = {{"shop", "v1", "pod-a"}, {"shop", "v2", "pod-b"}, {"images"}, {"gateway"}};
  for (auto& [root, weight] : logged.requests) root = {3, 0, root.own, root.own, false, false, {root}};
  EXPECT_EQ(decide(farm.policy, farm.servers, window_of(logged, farm.watch, 0.95), farm.state).weights,
            (Weights{{"app/shop-v1", 35}, {"app/shop-v2", 65}}));
}

TEST(Haproxy, SendsNoNameThatCouldEndACommand) {
  const ScratchFolder folder;
  for (const char* name : {"a;show info", "a\nshow info", "a 1", "a\\", "#1", "a/b", ""}) {
    const std::vector<Server> servers{{"app", name, 1}};
    EXPECT_THAT([&] { Haproxy(folder / "absent.sock").set_weights(servers, weights_of(servers)); },
                ThrowsMessage<Error>(HasSubstr("cannot stand")));
  }
}

TEST(ControlWindow, HoldsWhenTrafficIgnoresTheWeights) {
  Farm farm(50, 50);
  Recording logged = farm.log();
  farm.watch.after[0].weight = 200;
  const Decision decision =
      decide(farm.policy, farm.watch.after, window_of(logged, farm.watch, 0.95), farm.state);
  EXPECT_EQ(decision.action, Action::hold);
  EXPECT_THAT(decision.reason, HasSubstr("of the weight"));
}

TEST(ControlState, ComesBackWholeAndHasOneOwner) {
  const ScratchFolder folder;
  Farm farm(50, 50), restarted(35, 65);
  farm.step();
  StateFile(folder / "state").save(farm.state);
  const StateFile file(folder / "state");
  restarted.state = file.load({"app"});
  restarted.random = farm.random;
  EXPECT_EQ(restarted.state.last_good.weights, farm.state.last_good.weights);
  EXPECT_EQ(restarted.step().predicted.value().percentile, farm.step().predicted.value().percentile);
  EXPECT_EQ(restarted.state.windows.size(), 2);

  std::filesystem::create_symlink(folder / "state", folder / "link");
  EXPECT_THAT([&] { StateFile(folder / "link"); }, ThrowsMessage<Error>(HasSubstr("another controller")));
  EXPECT_THAT([&] { file.load({"shop"}); }, ThrowsMessage<Error>(HasSubstr("is the state of app")));
  farm.state.windows[0].places.clear();
  file.save(farm.state);
  EXPECT_THAT([&] { file.load({"app"}); }, ThrowsMessage<Error>(HasSubstr("damaged")));
  folder.write("state", R"({"format": "tailgrad fluid control state", "version": 2})");
  EXPECT_THAT([&] { file.load({"app"}); }, ThrowsMessage<Error>(HasSubstr("version 2")));
}

std::multiset<std::string> news_since(const LogMarks& marks) {
  const ScratchFolder copies;
  marks.copy_news(copies.path());
  std::multiset<std::string> texts;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(copies.path())) {
    if (entry.is_regular_file()) texts.insert(read_file(entry.path()));
  }
  return texts;
}

TEST(LogMarks, FollowGrowthAndBothKindsOfRotation) {
  for (const bool whole_folder : {false, true}) {
    const ScratchFolder folder;
    const std::string log = folder.write("lb.log", "old\nbe");
    const LogMarks marks(std::vector{whole_folder ? folder.path() : log});
    EXPECT_THAT(news_since(marks), testing::IsEmpty());
    std::ofstream(log, std::ios::app) << "gun\nnew\nunfini";
    EXPECT_THAT(news_since(marks), ElementsAre("begun\nnew\n"));
    std::ofstream(log) << "emptied and filled\n";
    EXPECT_THAT(news_since(marks), ElementsAre("emptied and filled\n"));
    std::filesystem::rename(log, log + ".1");
    folder.write("lb.log", "next\n");
    EXPECT_THAT(news_since(marks), ElementsAre("emptied and filled\n", "next\n"));
  }
}

TEST(LogMarks, KeepAHeaderAndTakeNewFilesWhole) {
  const ScratchFolder folder;
  const std::string spans = folder.write("spans.csv", "header\n1\n");
  const LogMarks marks(std::vector{folder.path()});
  std::ofstream(spans, std::ios::app) << "2\n";
  folder.write("monday/traces.json", "{\n}");
  folder.write(".part", "hidden\n");
  EXPECT_THAT(news_since(marks), ElementsAre("header\n2\n", "{\n}"));
}

}  // namespace
}  // namespace tailgrad::fluid
