#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/apps/run_tailgrad.h"

namespace tailgrad {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using Arguments = std::vector<std::string>;

json answer_to(Arguments arguments) {
  arguments.insert(arguments.begin(), "fluid");
  arguments.emplace_back("--json");
  const Outcome outcome = run_tailgrad(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return json::parse(outcome.out);
}

std::string refusal_of(Arguments arguments, int status = 1) {
  arguments.insert(arguments.begin(), "fluid");
  const Outcome outcome = run_tailgrad(arguments);
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  return outcome.err;
}

// Sidecars' logs of 200 requests to `entry`, which calls back-v1 and back-v2 in turn.
struct Logs {
  explicit Logs(const std::string& entry = "front") : entry_file(entry + ".log") {
    for (int i = 0; i < 200; ++i) {
      const std::string version = i % 2 == 0 ? "v1" : "v2";
      const std::string back = i % 2 == 0 ? "10.0.0.2" : "10.0.0.3";
      const auto add = [&](const std::string& file, int start_ms, int ms, const std::string& cluster,
                           const std::string& from, const std::string& to) {
        files[file] += json{{"start_time", 1'700'000'000'000 + int64_t{100} * i + start_ms},
                            {"duration", ms + (i % 2) * 20 + i % 7},
                            {"request_id", std::to_string(i)},
                            {"upstream_cluster", cluster},
                            {"upstream_host", to + ":80"},
                            {"downstream_remote_address", from + ":999"}}
                           .dump() +
                       '\n';
      };
      add(entry_file, 0, 50, "inbound|80||", "192.0.2.1", "10.0.0.1");
      add(entry_file, 5, 40, "outbound|80|" + version + "|back.default.svc.cluster.local", "10.0.0.1", back);
      add("back-" + version + ".log", 7, 36, "inbound|80||", "10.0.0.1", back);
    }
  }

  std::string write(const ScratchFolder& folder, const std::string& name) const {
    for (const auto& [file, text] : files) folder.write(name + '/' + file, text);
    return folder / name;
  }

  std::string entry_file;
  std::map<std::string, std::string> files;
};

TEST(FluidCommands, NameABadRecordingAndTheCause) {
  const ScratchFolder folder;
  const std::string good = Logs().write(folder, "good");
  const std::string also_good = Logs().write(folder, "also-good");
  const auto refusal_with = [&](const std::string& bad) {
    return refusal_of({"fit", good, bad, also_good, "-o", folder / "model"});
  };
  const auto spoiled = [&](const char* name, const char* file, size_t kept_lines, size_t more_bytes = 0) {
    Logs logs;
    size_t end = 0;
    for (size_t line = 0; line < kept_lines; ++line) end = logs.files[file].find('\n', end) + 1;
    logs.files[file].resize(end + more_bytes);
    if (end == 0) logs.files.erase(file);
    return refusal_with(logs.write(folder, name));
  };
  std::filesystem::create_directory(folder / "empty");
  EXPECT_THAT(refusal_with(folder / "empty"), HasSubstr("empty: holds no traces"));
  EXPECT_THAT(spoiled("torn", "back-v1.log", 99, 30), HasSubstr("torn/back-v1.log: the log is cut off"));
  EXPECT_THAT(spoiled("halved", "back-v1.log", 50),
              HasSubstr("halved: 50 of the 100 calls to back-v1 are not in its log"));
  EXPECT_THAT(spoiled("early", "front.log", 200),
              AllOf(HasSubstr("early: "), HasSubstr("cut off or missing")));
  EXPECT_THAT(spoiled("short", "back-v2.log", 0),
              HasSubstr("short: 100 calls went to back-v2, but its log is not"));
  EXPECT_THAT(spoiled("headless", "front.log", 0),
              HasSubstr("headless: it is of another application, or a log is missing"));
  EXPECT_THAT(refusal_with(Logs("portal").write(folder, "other")),
              AllOf(HasSubstr("other: it is of another application"), HasSubstr("portal")));
  EXPECT_FALSE(std::filesystem::exists(folder / "model"));
}

TEST(FluidCommands, FitPredictAndOptimizeOneRecording) {
  const ScratchFolder folder;
  const std::string model = folder / "model";
  const Outcome fitted = run_tailgrad({"fluid", "fit", "--processors", "2", Logs("<b>").write(folder, "logs"),
                                       "-o", model, "--report", folder / "fit.html"});
  ASSERT_EQ(fitted.status, 0) << fitted.err;
  EXPECT_THAT(fitted.err, HasSubstr("with one recording this is the plain fluid model"));
  EXPECT_THAT(read_file(folder / "fit.html"),
              AllOf(HasSubstr("share of back-v1"), testing::Not(HasSubstr("<b>"))));

  const json even = answer_to({"predict", model, "--weights", "back-v1=50, back-v2=50"});
  EXPECT_NEAR(even["in_system"].get<double>(), 10.05 * 0.063, 0.005);
  EXPECT_EQ(even["outside_recorded"].size(), 0);

  const json best = answer_to({"optimize", model, "--cost", "back-v1=9,back-v2=1", "--limit", "p95=130ms"});
  EXPECT_TRUE(best["feasible"]);
  EXPECT_LE(best["p95_ms"], 130);
  const json there =
      answer_to({"predict", model, "--weights",
                 fmt::format("back-v1={},back-v2={}", best["integer_weights"]["back-v1"].dump(),
                             best["integer_weights"]["back-v2"].dump())});
  EXPECT_EQ(there["p95_ms"], best["p95_ms"]);
  EXPECT_EQ(there["weights"], best["weights"]);
  EXPECT_EQ(run_tailgrad({"fluid", "optimize", model, "--format", "haproxy"}).out,
            "set weight back/back-v1 100\nset weight back/back-v2 0\n");

  EXPECT_THAT(refusal_of({"predict", model, "--weights", "back-v1=1,back-v9=1"}),
              HasSubstr("no replica 'back-v9'. It has back-v1, back-v2"));
  EXPECT_THAT(refusal_of({"predict", model, "--weights", "back-v1=1"}), HasSubstr("lacks back-v2"));
  EXPECT_THAT(refusal_of({"predict", model, "--weights", "back-v1=0,back-v2=0"}), HasSubstr("are zero"));
  EXPECT_THAT(refusal_of({"predict", model, "--weights", "back-v1=nan,back-v2=1"}, 2),
              HasSubstr("back-v1=nan"));
  EXPECT_THAT(refusal_of({"predict", model, "--rate", "500"}), HasSubstr("overload"));
  EXPECT_THAT(refusal_of({"optimize", model, "--rate", "500"}), HasSubstr("overload"));
  EXPECT_THAT(refusal_of({"optimize", model, "--cost", "db=1"}), HasSubstr("no replica 'db'"));
  EXPECT_THAT(refusal_of({"optimize", model, "--limit", "p95=550"}, 2), HasSubstr("as in p95=550ms"));
  EXPECT_THAT(refusal_of({"optimize", model, "--report", model}), HasSubstr("would be overwritten"));
  std::filesystem::create_directory_symlink(folder.path(), folder / "link");
  EXPECT_THAT(refusal_of({"fit", folder / "logs", "-o", folder / "new", "--report", folder / "link/new"}),
              HasSubstr("would be overwritten"));
}

TEST(SlowFluidCommands, RunTheExperimentOnSimulatedRecordings) {
  const ScratchFolder folder;
  ASSERT_EQ(run_tailgrad({"simulate", "face-detect", "-o", folder.path(), "--traces", "1500"}).status, 0);
  const json scores =
      answer_to({"experiment", folder / "p010", folder / "p060", folder / "p090", "--test", folder / "p030",
                 folder / "p070", "--seeds", "1", "--steps", "150", "--processors", "4", "--cost",
                 "backend-v1=3,backend-v2=1", "--limit", "p95=450ms", "-o", folder / "out"})["variants"];
  ASSERT_EQ(scores.size(), 6);
  for (const char* variant : {"fluid-nn", "fluid-nnfc", "fluid-nnmc", "fit fluid-speed"}) {
    EXPECT_LT(scores[variant]["loss"], scores["fluid"]["loss"]) << variant;
    EXPECT_LT(scores[variant]["p95_error"], 0.06) << variant;
  }
  for (const char* figure : {"2", "3", "4", "5"}) {
    EXPECT_THAT(read_file(folder / fmt::format("out/figure{}.csv", figure)), HasSubstr("\nfluid-nnmc,0,"));
  }
}

class SlowFaceDetect : public testing::Test {
 protected:
  struct Row {
    std::string name;
    double requests, rate, share, in_system, frontend, v1, v2, p50_ms, p95_ms;
  };

  void SetUp() override {
    const char* data = std::getenv("TAILGRAD_DATA");
    if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of the public data sets";
    data_ = std::string(data) + "/face-detect/";
    std::string text = read_file(data_ + "measured.csv");
    std::ranges::replace(text, ',', ' ');
    std::istringstream lines(text.substr(text.find('\n')));
    for (Row row; lines >> row.name >> row.requests >> row.rate >> row.share >> row.in_system >>
                  row.frontend >> row.v1 >> row.v2 >> row.p50_ms >> row.p95_ms;) {
      rows_.push_back(row);
    }
    ASSERT_GE(rows_.size(), 14);
  }

  std::string data_;
  std::vector<Row> rows_;
  ScratchFolder folder_;
};

TEST_F(SlowFaceDetect, LogsGiveTheMeasuredFigures) {
  Arguments arguments{"fit",          "--variant", "fluid", "--base",         data_ + "p060",
                      "--processors", "4",         "-o",    folder_ / "model"};
  for (const Row& row : rows_) arguments.push_back(data_ + row.name);
  const json recordings = answer_to(arguments)["recordings"];
  for (size_t i = 0; i < rows_.size(); ++i) {
    const auto& [name, requests, rate, share, in_system, frontend, v1, v2, p50_ms, p95_ms] = rows_[i];
    const std::pair<const char*, double> figures[] = {{"/rate", rate},
                                                      {"/weights/backend-v1", share},
                                                      {"/in_system", in_system},
                                                      {"/queues/frontend", frontend},
                                                      {"/queues/backend-v1", v1},
                                                      {"/queues/backend-v2", v2},
                                                      {"/p50_ms", p50_ms},
                                                      {"/p95_ms", p95_ms}};
    for (const auto& [key, value] : figures) {
      EXPECT_NEAR(recordings[i].at(json::json_pointer(key)).get<double>(), value,
                  value < 0.1 ? 0.01 : 0.03 * value)
          << name << key;
    }
  }
}

TEST_F(SlowFaceDetect, PredictsUnseenWeightsAndFindsTheCheapest) {
  const Arguments training{"p010", "p030", "p050", "p060", "p070", "p090"};
  const std::string model = folder_ / "model";
  Arguments arguments{"fit", "--base", data_ + "p060", "--processors", "4", "-o", model};
  for (const std::string& name : training) arguments.push_back(data_ + name);
  answer_to(arguments);
  std::erase_if(rows_, [&](const Row& row) { return std::ranges::contains(training, row.name); });
  double in_system_error = 0, p95_error = 0;
  for (const Row& row : rows_) {
    const json predicted = answer_to({"predict", model, "--rate", std::to_string(row.rate), "--weights",
                                      fmt::format("backend-v1={},backend-v2={}", row.share, 1 - row.share)});
    in_system_error += std::abs(predicted["in_system"].get<double>() / row.in_system - 1) /
                       static_cast<double>(rows_.size());
    p95_error +=
        std::abs(predicted["p95_ms"].get<double>() / row.p95_ms - 1) / static_cast<double>(rows_.size());
  }
  fmt::print("mean errors: {:.4f} in the system, {:.4f} p95\n", in_system_error, p95_error);
  EXPECT_LE(in_system_error, 0.03);
  EXPECT_LE(p95_error, 0.045);

  const json best =
      answer_to({"optimize", model, "--cost", "backend-v1=3,backend-v2=1", "--limit", "p95=550ms"});
  EXPECT_TRUE(best["feasible"]);
  EXPECT_THAT(best["weights"]["backend-v1"].get<double>(), AllOf(testing::Ge(0.14), testing::Le(0.27)));
  const json closest =
      answer_to({"optimize", model, "--cost", "backend-v1=3,backend-v2=1", "--limit", "p95=200ms"});
  EXPECT_FALSE(closest["feasible"]);
  EXPECT_EQ(closest["p95_ms"], answer_to({"optimize", model})["p95_ms"]);
}

}  // namespace
}  // namespace tailgrad
