#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/apps/run_tailgrad.h"

namespace tailgrad {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const std::string kCases = TAILGRAD_TESTS_FOLDER "/graph/cases/";

json inspect(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"inspect", "--json"});
  const Outcome outcome = run_tailgrad(arguments);
  require(outcome.status == 0, "{}", outcome.err);
  return json::parse(outcome.out);
}

void expect_one_line(const Outcome& outcome, int status, const std::string& part) {
  EXPECT_EQ(outcome.status, status);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(part));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
}

TEST(Inspect, EveryCaseGivesItsFigures) {
  const json cases = json::parse(read_file(kCases + "expected.json"));
  for (const auto& [name, expected] : cases.items()) {
    SCOPED_TRACE(name + ": " + expected["why"].get<std::string>());
    if (expected.contains("error")) {
      expect_one_line(run_tailgrad({"inspect", kCases + name, "--json"}), 1, name);
      continue;
    }
    const json result = inspect({kCases + name});
    int dropped = 0;
    for (const int count : result["dropped"]) dropped += count;
    EXPECT_EQ(dropped, expected.value("dropped", 0));
    const json figures = {{"traces", result["traces"]},
                          {"spans", result["spans"]},
                          {"apis", result["apis"].size()},
                          {"variants", result["apis"][0]["variants"]},
                          {"p50_ms", result["apis"][0]["p50_ms"]}};
    for (const auto& [key, figure] : figures.items()) EXPECT_EQ(figure, expected.value(key, figure)) << key;
  }
}

// The counts were taken with Python's csv and json modules.
TEST(Inspect, OtherPeoplesExportsGiveTheirCounts) {
  const char* data = std::getenv("TAILGRAD_DATA");
  if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of the public data sets";
  const std::string folder = std::string(data) + "/formats/";
  using Counts = std::vector<std::tuple<std::string, int, int>>;
  for (const auto& [name, traces, spans] : Counts{{"jaeger-ui-download.json.zst", 20, 660},
                                                  {"otlp-documents.json.zst", 168, 1066},
                                                  {"tempo.json", 1, 8},
                                                  {"zipkin", 5, 982},
                                                  {"nezha-spans.csv.zst", 47, 2901},
                                                  {"alibaba-2021-calls.csv.gz", 16, 847},
                                                  {"alibaba-2022-calls.csv.gz", 186, 820}}) {
    const json result = inspect({folder + name});
    EXPECT_EQ(result["traces"], traces) << name;
    EXPECT_EQ(result["spans"], spans) << name;
  }
  for (const auto& [name, series, readings] : Counts{{"alibaba-2021-resources.csv.zst", 804, 1670},
                                                     {"cadvisor-cpu.json.zst", 17, 968},
                                                     {"grafana-formatted.csv", 5, 305},
                                                     {"grafana-raw.csv", 5, 3200},
                                                     {"nezha-metrics.csv.zst", 19, 17398}}) {
    const json listed = inspect({"--metrics", folder + name})["metrics"];
    int total = 0;
    for (const json& one : listed) total += one["readings"].get<int>();
    EXPECT_EQ(listed.size(), series) << name;
    EXPECT_EQ(total, readings) << name;
  }
}

TEST(Inspect, ThePublicSetsGiveTheirCounts) {
  const char* data = std::getenv("TAILGRAD_DATA");
  if (data == nullptr) GTEST_SKIP() << "TAILGRAD_DATA does not name the folder of the public data sets";
  for (const char* name : {"online-boutique", "train-ticket", "hotel-reservation"}) {
    const std::string folder = std::string(data) + '/' + name;
    const json expected = json::parse(read_file(folder + "/baselines.json"));
    const json result = inspect({folder});
    EXPECT_EQ(result["traces"], expected["traces"]);
    EXPECT_EQ(result["apis"].size(), expected["apis"]);
  }
}

TEST(Inspect, BadInputIsStatus1AndBadUsageIs2) {
  const ScratchFolder folder;
  const std::string good = kCases + "span-order.json";
  expect_one_line(run_tailgrad({"inspect", folder / "absent.json"}), 1, "absent.json: cannot read");
  expect_one_line(run_tailgrad({"inspect", folder.path()}), 1, folder.path() + ": holds no traces");
  expect_one_line(run_tailgrad({"inspect", good, folder.write("empty.csv", "")}), 1,
                  "empty.csv: the file is empty");
  expect_one_line(run_tailgrad({"inspect", good, "--metrics", good}), 1, "holds traces, not metrics");
  expect_one_line(
      run_tailgrad({"inspect", good, "--metrics", folder.write("m.csv", "time,service,cpu\n1,x,1\n")}), 1,
      "m.csv: the metrics have no readings");
  expect_one_line(run_tailgrad({"inspect"}), 2, "TRACES");
  expect_one_line(run_tailgrad({"inspect", good, "--threads", "many"}), 2, "--threads");
  expect_one_line(run_tailgrad({"inspekt", good}), 2, "inspekt");
  EXPECT_EQ(run_tailgrad({}).status, 2);
  EXPECT_EQ(run_tailgrad({"inspect", "--help"}).status, 0);
}

TEST(Inspect, ServicesThatDoNotMatchAreListed) {
  const ScratchFolder folder;
  const std::string metrics =
      folder.write("m.csv", "time,service,cpu\n1699999999,shop,1\n1699999999,stok,1\n");
  const json result = inspect({kCases + "span-order.json", "--metrics", metrics});
  EXPECT_EQ(result["unmeasured_services"], json::array({"price", "stock"}));
  EXPECT_EQ(result["untraced_services"], json::array({"stok"}));
}

TEST(Inspect, NamesCannotSteerTheTerminal) {
  const ScratchFolder folder;
  const std::string path = folder.write(
      "spans.csv",
      "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n1,1,,\033[2J,{}\u009b,5,5\n");
  EXPECT_THAT(run_tailgrad({"inspect", path}).out,
              testing::AllOf(HasSubstr("\\x1b[2J"), HasSubstr("{}\\x9b")));
  EXPECT_EQ(inspect({path})["apis"][0]["service"], "\033[2J");
}

TEST(Simulate, WritesWhatInspectReadsAndNeverOverIt) {
  const ScratchFolder folder;
  folder.write("notes.txt", "mine");
  const Outcome outcome = run_tailgrad(
      {"simulate", "social-network", "-o", folder.path(), "--traces", "300", "--duration", "10m", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json result = inspect({folder / "traces", "--metrics", folder / "metrics"});
  EXPECT_EQ(result["traces"], 300);
  EXPECT_EQ(result["spans"], json::parse(outcome.out)["spans"]);
  EXPECT_EQ(result["metrics"][0]["coverage"], 1);

  expect_one_line(run_tailgrad({"simulate", "social-network", "-o", folder.path(), "--seed", "1"}), 1,
                  "already there");
  EXPECT_EQ(inspect({folder / "traces", "--metrics", folder / "metrics"}), result);
  EXPECT_EQ(read_file(folder / "notes.txt"), "mine");
}

TEST(Simulate, APrintedScenarioWithABottleneckHasHigherTrueQuantiles) {
  const ScratchFolder folder;
  const std::string file =
      folder.write("slow.json", run_tailgrad({"simulate", "social-network", "--print-scenario", "--traces",
                                              "50", "--duration", "1m", "--scale", "nginx=0.1"})
                                    .out);
  const auto truth = [&](const std::string& name, const std::string& scale) {
    const Outcome outcome =
        run_tailgrad({"simulate", "--scale", scale, file, "-o", folder / name, "--truth", "--json"});
    return read_file(json::parse(outcome.out)["truth_file"].get<std::string>());
  };
  const auto last_p99 = [](const std::string& csv) { return std::stod(csv.substr(csv.rfind(',') + 1)); };
  const std::string slow = truth("slow", "nginx=1");
  EXPECT_THAT(slow,
              testing::StartsWith("trace_id,service,operation,start_us,latency_ms,p50_ms,p95_ms,p99_ms\n"));
  EXPECT_EQ(std::ranges::count(slow, '\n'), 51);
  EXPECT_GT(last_p99(slow), 2 * last_p99(truth("mended", "nginx=10")));
}

TEST(Simulate, RefusesWhatItCannotDo) {
  const ScratchFolder folder;
  expect_one_line(run_tailgrad({"simulate", "shop"}), 2, "--output");
  expect_one_line(run_tailgrad({"simulate", "shop", "-o", folder / "new", "--truth"}), 1, "'sampled'");
  expect_one_line(run_tailgrad({"simulate", "shop", "-o", folder / "new", "--scale", "web"}), 2,
                  "NAME=NUMBER");
  expect_one_line(run_tailgrad({"simulate", "shop", "-o", folder / "new", "--scale", "wbe=2"}), 1,
                  "no service 'wbe'");
  expect_one_line(run_tailgrad({"simulate", "shop", "-o", folder / "new", "--duration", "long"}), 2,
                  "--duration");
  expect_one_line(run_tailgrad({"simulate", kCases + "span-order.json", "-o", folder / "new"}), 1,
                  "span-order.json: version");
  expect_one_line(run_tailgrad({"simulate", "other", "-o", folder / "new"}), 1, "try social-network");
  expect_one_line(run_tailgrad({"simulate", "social-network", "-o", folder / "new", "--traces", "0"}), 2,
                  "--traces");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  expect_one_line(run_tailgrad({"simulate", "social-network", "-o", folder.write("file", "")}), 1,
                  "file: cannot write");
}

}  // namespace
}  // namespace tailgrad
