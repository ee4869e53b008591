// Spilling, reading on several ranks, and prepared data.

#include <cstdlib>
#include <fstream>

#include "graph/fields.h"
#include "graph/prepared.h"
#include "tests/graph/fixtures.h"
#include "tests/thread_ranks.h"

namespace tailgrad {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Key;

constexpr std::string_view kScatteredHeader =
    "trace_id,span_id,parent_id,service,operation,start_us,duration_us,sample_rate\n";

// Spans, Alibaba's rows and log lines. The rows of each trace are in several files, in no order.
class Scattered : public testing::Test {
 protected:
  static constexpr int kFiles = 12;
  static constexpr int kTracesOfAKind = 200;

  Scattered() {
    Random random(1);
    std::vector<std::string> spans;
    std::vector<std::string> calls;
    std::map<std::string, std::vector<std::string>> lines;
    for (int trace = 1; trace <= kTracesOfAKind; ++trace) {
      const int64_t start = 1000 * random.below(50);
      if (trace % 40 != 0)
        spans.push_back(fmt::format("{},1,,api{},get,{},900,0.5\n", trace, trace % 3, start));
      calls.push_back(fmt::format("t{},{},0,(?),http,front,x,9\n", trace, start));
      for (int64_t span = 2 + random.below(3); span > 1; --span) {
        spans.push_back(fmt::format("00{},{},{},s{},get,{},50,\n", trace, span, span == 4 ? 77 : 1,
                                    random.below(4), start + random.below(200)));
        calls.push_back(
            fmt::format("t{},{},0.{},front,rpc,c{},x,2\n", trace, start + span, span, random.below(4)));
      }
      if (trace % 7 == 0) calls.push_back(calls.back());
      for (const auto& [cluster, ms] : {std::pair("outbound|9080||db.shop.svc", 30), {"inbound|9080||", 9}}) {
        lines[ms == 9 ? "callee" : "caller"].push_back(fmt::format(
            R"([2024-03-01T09:30:{:02}.0{}Z] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 1 {} 1 "-" "curl" "r{}" )"
            R"("shop:9080" "10.0.0.2:9080" {} 127.0.0.6:4711 10.0.0.2:9080 10.0.0.1:50698 - default)"
            "\n",
            trace % 60, 50 - ms, ms, trace, cluster));
      }
    }
    const auto scatter = [&](std::string_view name, std::string_view header, std::vector<std::string>& rows) {
      random.shuffle(rows);
      for (size_t file = 0; file < kFiles; ++file) {
        std::string text(header);
        for (size_t row = file; row < rows.size(); row += kFiles) text += rows[row];
        folder_.write(fmt::format("traces/{}{:02}", name, file), text);
      }
    };
    scatter("spans", kScatteredHeader, spans);
    scatter("calls", "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\n", calls);
    for (auto& [pod, of_pod] : lines) scatter(pod, "", of_pod);
    for (int file = 0; file < 4; ++file) {
      folder_.write(fmt::format("metrics/{}.csv", file),
                    fmt::format("time,service,cpu\n{},s0,0.{}\n", 1'700'000'000 + 400 * file, file));
    }
  }

  Inputs read(int64_t span_bytes = kUsualSpanBytes, const Ranks& ranks = Ranks::alone()) const {
    return {read_traces(traces_, {}, {}, span_bytes, ranks), read_metrics(metrics_, {}, {}, {}, ranks)};
  }

  static bool same(const Inputs& a, const Inputs& b) {
    return a.traces == b.traces && as_bytes(a.metrics.by_service()) == as_bytes(b.metrics.by_service());
  }

  PreparedFile prepared(std::string_view manner = "") const {
    return {folder_ / "kept", traces_, metrics_, manner};
  }

  ScratchFolder folder_;
  std::vector<std::string> traces_ = {folder_ / "traces"};
  std::vector<std::string> metrics_ = {folder_ / "metrics"};
};

TEST_F(Scattered, SpillingChangesNothing) {
  const Inputs in_memory = read();
  EXPECT_GT(in_memory.traces.requests.size(), 2.9 * kTracesOfAKind);
  EXPECT_THAT(in_memory.traces.dropped, testing::Contains(Key("no_root")));
  EXPECT_THAT(in_memory.traces.repaired,
              testing::IsSupersetOf({Key("missing_parent"), Key("repeated_span")}));
  for (const int64_t span_bytes : {0, 50'000}) EXPECT_TRUE(same(read(span_bytes), in_memory)) << span_bytes;
}

TEST_F(Scattered, OnlyWhatExceedsTheBudgetNeedsTheDiskAndNothingIsLeftThere) {
  const char* const usual = std::getenv("TMPDIR");
  const std::string before = usual == nullptr ? "/tmp" : usual;
  const std::string spills = folder_ / "spills";
  ::setenv("TMPDIR", spills.c_str(), 1);
  EXPECT_EQ(error_of([&] { read(); }), "no error");
  EXPECT_THAT(error_of([&] { read(50'000); }),
              HasSubstr("cannot keep spans in " + spills + ": No such file"));
  std::filesystem::create_directory(spills);
  EXPECT_EQ(error_of([&] { read(50'000); }), "no error");
  EXPECT_TRUE(std::filesystem::is_empty(spills));
  ::setenv("TMPDIR", before.c_str(), 1);
}

TEST_F(Scattered, EveryRankGetsWhatOneProcessReads) {
  std::string several_pieces(kScatteredHeader);
  for (int row = 0; row < 5000; ++row)
    several_pieces +=
        fmt::format("big{},{},{},{:x<1000},get,7,9,\n", row % 2500, 1 + row / 2500, row / 2500, "");
  const auto expect_the_same = [&](int count) {
    const Inputs alone = read();
    const auto agrees = [&](const Ranks& ranks) { return same(read(kUsualSpanBytes, ranks), alone); };
    EXPECT_THAT(ThreadRanks::run(count, agrees), Each(true)) << count;
  };
  expect_the_same(2);
  folder_.write("traces/big.csv", several_pieces);
  expect_the_same(3);
}

TEST_F(Scattered, EveryRankReportsTheEarliestFault) {
  for (const char* name : {"traces/spans04", "traces/spans05"})
    folder_.write(name, std::string(kScatteredHeader) + "1,2\n");
  const std::string expected = error_of([&] { read(); });
  ASSERT_THAT(expected, HasSubstr("spans04: line 2"));
  EXPECT_THAT(ThreadRanks::run(2, [&](const Ranks& ranks) { return error_of([&] { read(0, ranks); }); }),
              Each(expected));
}

TEST_F(Scattered, RanksThatSeeOtherFilesSaySo) {
  const auto read_own = [&](const Ranks& ranks) {
    const std::vector paths = {folder_ / fmt::format("traces/spans0{}", ranks.own())};
    return error_of([&] { read_traces(paths, {}, {}, 0, ranks); });
  };
  EXPECT_THAT(ThreadRanks::run(2, read_own), Each(HasSubstr("do not see the same files")));
}

TEST_F(Scattered, PreparedDataIsUsedOnlyWhileTheInputsStayTheSame) {
  EXPECT_FALSE(prepared().load().inputs);
  const Inputs inputs = read();
  const std::string file = folder_ / "traces/spans00";
  const std::function<void()> changes[] = {
      [&] { folder_.write("traces/new", kScatteredHeader); },
      [&] { std::filesystem::remove(folder_ / "traces/new"); },
      [&] { folder_.write("metrics/0.csv", "time,service,cpu\n1700000000,s0,0.9\n"); },
      [&] {  // In place, with its size and its time kept.
        const auto written = std::filesystem::last_write_time(file);
        std::fstream(file).seekp(-2, std::ios::end).put('1');
        std::filesystem::last_write_time(file, written);
      }};
  for (const auto& change : changes) {
    prepared().save(inputs);
    const std::optional<Inputs> found = prepared().load().inputs;
    EXPECT_TRUE(found && same(*found, inputs));
    EXPECT_FALSE(prepared("other columns").load().inputs);
    change();
    EXPECT_FALSE(prepared().load().inputs);
    EXPECT_EQ(prepared().load().objection, "the inputs have changed");
  }
}

TEST_F(Scattered, DamagedPreparedDataIsNotUsedAndAnotherFileIsNotOverwritten) {
  prepared().save(read());
  const std::string whole = read_file(folder_ / "kept");
  const auto objection_to = [&](std::string_view contents) {
    folder_.write("kept", contents);
    return prepared().load().objection;
  };
  const auto flipped = [&](size_t at) {
    return std::string(whole).replace(at, 1, 1, static_cast<char>(~whole[at]));
  };
  EXPECT_EQ(objection_to(whole), "");
  EXPECT_EQ(objection_to(flipped(whole.size() / 2)), "it is damaged");
  EXPECT_EQ(objection_to(whole.substr(0, whole.size() - 1)), "it is damaged");
  EXPECT_EQ(objection_to(whole.substr(0, 25)), "it is damaged");
  EXPECT_EQ(objection_to(flipped(whole.find('\n') + 1)), "its format has another version");
  EXPECT_THAT(error_of([&] { objection_to("my notes"); }), HasSubstr("would be overwritten"));
  traces_ = {"/dev/null"};
  EXPECT_THAT(error_of([&] { prepared(); }), HasSubstr("cannot be prepared"));
}

}  // namespace
}  // namespace tailgrad
