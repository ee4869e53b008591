#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/apps/run_tailgrad.h"

namespace tailgrad {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

json json_of(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--json", "--device", "cpu"});
  const Outcome outcome = run_tailgrad(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return json::parse(outcome.out);
}

class Latency : public testing::Test {
 protected:
  // Lone spans, one a second, of an API whose name a spreadsheet would run.
  std::string write_traces(const std::string& name, int count) const {
    std::string csv = "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n";
    for (int number = 0; number < count; ++number) {
      csv += fmt::format("{},1,,shop,\"=SUM(1,\"\"2\"\")\",{},{}\n", number + 1,
                         1'700'000'000'000'000 + number * 1'000'000LL, 5000 + number * 7919 % 3000);
    }
    return folder_.write(name, csv);
  }

  void expect_refusal(const std::vector<std::string>& arguments, const std::string& file,
                      const std::string& cause, int status = 1) {
    const Outcome outcome = run_tailgrad(arguments);
    EXPECT_EQ(outcome.status, status) << cause;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("tailgrad: "), HasSubstr(file), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }

  const ScratchFolder folder_;
  const std::string traces_ = write_traces("traces.csv", 100);
  const std::string model_ = folder_ / "model";
};

TEST_F(Latency, TrainEvaluateAndPredictAgree) {
  const json trained = json_of(
      {"train", traces_, "-o", model_, "--epochs", "2", "--no-refit", "--predictions", folder_ / "test.csv"});
  EXPECT_EQ(trained["epochs"], 2);
  EXPECT_GT(trained["seconds_per_epoch"], 0);
  for (const json& scores :
       {trained["scores"], trained["baselines"]["constant"], trained["baselines"]["rolling"]}) {
    for (const char* key :
         {"/p50/mae_ms", "/p50/mape", "/p50/pinball_ms", "/p95/coverage", "/p99/pinball_ms"}) {
      EXPECT_GT(scores.at(json::json_pointer(key)), 0) << key;
    }
  }
  const std::string header = "trace_id,service,operation,start_us,latency_ms,p50_ms,p95_ms,p99_ms\n";
  const std::string rows = read_file(folder_ / "test.csv");
  EXPECT_THAT(rows, StartsWith(header + "81,shop,\"'=SUM(1,\"\"2\"\")\",1700000080000000,5.520,"));
  EXPECT_EQ(std::ranges::count(rows, '\n'), 21);

  EXPECT_EQ(json_of({"evaluate", model_, traces_, "--predictions", folder_ / "all.csv"})["scored"], 100);
  EXPECT_THAT(read_file(folder_ / "all.csv"), testing::EndsWith(rows.substr(header.size())));

  EXPECT_GT(trained["validation"]["scores"]["p95"]["pinball_ms"], 0);
  const json ahead = json_of({"evaluate", model_, traces_, "--horizon", "10s"});
  EXPECT_EQ(ahead["horizon_s"], 10);
  EXPECT_EQ(ahead["scored_without_history"], 11);

  const json now = json_of({"predict", model_});
  EXPECT_EQ(now, json_of({"predict", model_, traces_}));
  EXPECT_EQ(now["horizon_s"], 0);
  const json& api = now["apis"].at(0);
  EXPECT_EQ(api["operation"], "=SUM(1,\"2\")");
  EXPECT_TRUE(api["p50_ms"] > 5 && api["p50_ms"] <= api["p95_ms"] && api["p95_ms"] <= api["p99_ms"]) << api;
  const json later = json_of({"predict", model_, "--at", "+1.5h"});
  EXPECT_EQ(later["horizon_s"], 5400);
  EXPECT_EQ(later["uses_history"], false);
}

TEST_F(Latency, FlagsReachTheModelAndTheTextShowsTheBaselines) {
  const Outcome outcome = run_tailgrad({"train", traces_, "-o", model_, "--epochs", "1", "--preset", "paper",
                                        "--encoder", "edge", "--alpha", "0.5", "--quantiles", "0.999,0.9",
                                        "--history-steps", "3", "--history-seconds", "2"});
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("\nconstant"), HasSubstr("\nrolling"), HasSubstr("p90 ms  p99.9 ms")));
  EXPECT_THAT(outcome.err, HasSubstr("Device: "));
  EXPECT_THAT(read_file(model_),
              AllOf(HasSubstr("span.layers.0.edge_bias"), HasSubstr("pert.layers.0.edge_bias"),
                    HasSubstr("time.phases"), HasSubstr(R"(window_s\":2.0,\"windows\":3)")));
}

TEST_F(Latency, PartsCanBeLeftOut) {
  const json trained =
      json_of({"train", traces_, "-o", model_, "--epochs", "1", "--without", "history,graph"});
  EXPECT_EQ(trained["scored_without_history"], trained["scored"]);
  EXPECT_THAT(read_file(model_), testing::Not(HasSubstr("pert.layers")));
  EXPECT_EQ(json_of({"predict", model_})["uses_history"], false);
  json_of({"train", traces_, "-o", model_, "--epochs", "1", "--preset", "paper", "--without", "time"});
  EXPECT_THAT(read_file(model_), testing::Not(HasSubstr("time.phases")));
}

TEST_F(Latency, EachCommandNamesAnApiWithFewRequests) {
  const std::string few = write_traces("few.csv", 40);
  const auto warns = AllOf(HasSubstr("rough figures"), HasSubstr("shop =SUM"));
  EXPECT_THAT(run_tailgrad({"train", few, "-o", model_, "--epochs", "1"}).err, warns);
  EXPECT_THAT(run_tailgrad({"evaluate", model_, few}).err, warns);
  EXPECT_THAT(run_tailgrad({"predict", model_}).err, warns);
}

TEST_F(Latency, AFailedRunSaysWhyAndLeavesTheModelWhole) {
  json_of({"train", traces_, "-o", model_, "--epochs", "1"});
  const std::string model = read_file(model_);
  const std::string traces = read_file(traces_);
  expect_refusal({"train", write_traces("few.csv", 9), "-o", model_}, "few.csv", "too few traces");
  expect_refusal({"train", folder_ / "absent.csv", "-o", model_}, "absent.csv", "No such file");
  expect_refusal({"train", traces_, "-o", model_, "--predictions", folder_ / "no/p.csv"}, "no/p.csv",
                 "cannot");
  expect_refusal({"train", traces_, "-o", traces_}, traces_, "overwritten");
  expect_refusal({"evaluate", model_, traces_, "--predictions", model_}, model_, "overwritten");
  expect_refusal({"train", traces_, "-o", model_, "--quantiles", "0.5,1"}, "", "between 0 and 1", 2);
  expect_refusal({"train", traces_, "-o", model_, "--quantiles", "0.5,0.5"}, "", "differ", 2);
  expect_refusal({"train", traces_, "-o", model_, "--without", "time,luck"}, "--without", "luck", 2);
  expect_refusal({"train", traces_, "-o", model_, "--history-steps", "3"}, "--history-steps", "paper", 2);
  expect_refusal({"evaluate", model_, traces_, "--horizon", "soon"}, "--horizon", "length of time", 2);
  expect_refusal({"predict", model_, "--at", "+soon"}, "--at", "length of time", 2);
  EXPECT_TRUE(read_file(model_) == model && read_file(traces_) == traces);
}

class SlowResume : public Latency {
 protected:
  std::vector<std::string> train_into(const std::string& model, const char* seed = "0") const {
    return {"train", many_,    "-o", model,      "--epochs", "8", "--checkpoint-seconds",
            "0",     "--seed", seed, "--device", "cpu"};
  }

  // Sends the signal as soon as there is a newer checkpoint.
  Outcome stopped_by(int signal) const {
    std::error_code absent;
    const auto written = [&] { return std::filesystem::last_write_time(checkpoint_, absent); };
    const auto before = written();
    return run_tailgrad(train_into(model_), [&](pid_t child) {
      for (int ms = 0; ms < 60'000 && written() == before; ++ms)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ::kill(child, signal);
    });
  }

  const std::string many_ = write_traces("many.csv", 60'000);
  const std::string checkpoint_ = model_ + ".checkpoint";
};

TEST_F(SlowResume, AfterCtrlCAndAKillTheSameCommandEndsWithTheSameFile) {
  std::signal(SIGINT, SIG_DFL);  // A shell's background job inherits it as ignored.
  ASSERT_EQ(run_tailgrad(train_into(folder_ / "unbroken")).status, 0);
  folder_.write("model", "the old model");

  const Outcome interrupted = stopped_by(SIGINT);
  EXPECT_EQ(interrupted.status, -1);
  EXPECT_THAT(interrupted.err, HasSubstr("the same command goes on from " + checkpoint_));
  EXPECT_EQ(stopped_by(SIGKILL).status, -1);
  EXPECT_EQ(read_file(model_), "the old model");

  const std::string saved = read_file(checkpoint_);
  EXPECT_THAT(run_tailgrad(train_into(model_)).err, HasSubstr("Resuming after"));
  EXPECT_TRUE(read_file(model_) == read_file(folder_ / "unbroken"));
  EXPECT_FALSE(std::filesystem::exists(checkpoint_));

  folder_.write("model.checkpoint", saved);
  EXPECT_THAT(run_tailgrad(train_into(model_, "1")).err,
              AllOf(HasSubstr("from other data or settings"), testing::Not(HasSubstr("Resuming"))));

  folder_.write("model.checkpoint", saved.substr(0, saved.size() / 2));
  const Outcome refused = run_tailgrad(train_into(model_));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr(checkpoint_), HasSubstr("cut off"), HasSubstr("Remove it")));
}

TEST_F(Latency, ABadModelFileGetsOneLine) {
  json_of({"train", traces_, "-o", model_, "--epochs", "1"});
  const std::string good = read_file(model_);
  std::string flipped = good;
  flipped[good.size() - 99] ^= 1;
  std::string newer = good;
  const std::string version = "\"format_version\":\"";
  newer[good.find(version) + version.size()] = '9';
  const std::pair<std::string, std::string> cases[] = {
      {folder_ / "absent", "No such file"},
      {folder_.write("empty", ""), "is empty"},
      {folder_.write("half", good.substr(0, good.size() / 2)), "cut off"},
      {folder_.write("flipped", flipped), "damaged"},
      {folder_.write("later", newer), "newer"},
      {traces_, "not a"}};
  for (const auto& [path, cause] : cases) {
    expect_refusal({"predict", path}, path, cause);
    expect_refusal({"evaluate", path, traces_}, path, cause);
  }
}

class SlowRealData : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, SlowRealData,
                         testing::Values("online-boutique", "train-ticket", "hotel-reservation"));

TEST_P(SlowRealData, TheDefaultsKeepUpWithTheBestBaselineAndCover) {
  const char* data = std::getenv("TAILGRAD_DATA");
  if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of public traces";
  const std::filesystem::path set = std::filesystem::path(data) / GetParam();
  const ScratchFolder folder;
  std::vector<std::string> arguments = {"train", set / "traces.tar.zst", "-o", folder / "model",
                                        "--no-refit"};
  if (exists(set / "spans.csv.zst")) {
    arguments[1] = set / "spans.csv.zst";
    arguments.insert(arguments.end(), {"--metrics", set / "metrics.csv.zst"});
  }
  const json trained = json_of(arguments);
  const json published = json::parse(read_file(set / "baselines.json"));
  EXPECT_EQ(trained["scored"], published["test"]);
  for (const char* quantile : {"p50", "p95"}) {
    const double constant = published[quantile]["constant"]["pinball_ms"];
    EXPECT_NEAR(trained["baselines"]["constant"][quantile]["pinball_ms"], constant, 0.001);
    EXPECT_LT(trained["scores"][quantile]["pinball_ms"], constant);
    for (const json& baseline : published[quantile]) {
      EXPECT_LT(trained["scores"][quantile]["pinball_ms"], 1.02 * baseline["pinball_ms"].get<double>());
    }
  }
  EXPECT_NEAR(trained["scores"]["p95"]["coverage"], 0.95, 0.015);
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  EXPECT_LT(usage.ru_maxrss, 2'000'000);  // KiB
}

}  // namespace
}  // namespace tailgrad
