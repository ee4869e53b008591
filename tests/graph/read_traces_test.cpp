#include <fmt/format.h>

#include "base/threads.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;

const std::string kHeader = "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n";
const std::string kRows =
    "7,1,,shop,GET /cart,1700000000000000,20000\n7,2,1,stock,check,1700000000001000,4000\n";

const std::string kRootSpan =
    R"({"traceID":"7","spanID":"1","operationName":"GET /cart","startTime":1700000000000000,)"
    R"("duration":20000,"processID":"p1"})";

std::string jaeger_trace(
    std::string_view link = R"("references":[{"refType":"CHILD_OF","traceID":"7","spanID":"1"}])") {
  return fmt::format(R"({{"traceID":"7","spans":[{},{{"spanID":"2","operationName":"check",{},)"
                     R"("startTime":1700000000001000,"duration":4000,"processID":"p2"}}],)"
                     R"("processes":{{"p1":{{"serviceName":"shop"}},"p2":{{"serviceName":"stock"}}}}}})",
                     kRootSpan, link);
}

std::string reply(const std::string& traces) { return R"({"data":[)" + traces + R"(],"errors":null})"; }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

TEST(SpanCsv, IsReadTheSameHoweverItWasSaved) {
  const std::string clean = kHeader + kRows;
  const Traces expected = traces_in(clean);
  EXPECT_THAT(expected.requests, testing::ElementsAre(is_request("7", 1700000000000000, 20000)));
  EXPECT_EQ(expected.spans, 2);
  for (const std::string& text : {
           replaced(clean, ",", "\t"),
           replaced(clean, ",", " ; "),
           replaced(clean, "\n", "\r"),
           replaced(clean, "\n", "\r\n\r\n"),
           "\ufeffsep=,\nMy export\n\n" + clean + "# the end\n",
           clean.substr(0, clean.size() - 1),
           replaced(clean, "\n7,2", "\n\ufeff" + kHeader + "7,2"),
           replaced(clean, "trace_id,span_id", "Trace ID,\"Span-Id\""),
           replaced(clean, "\n", ",\"a,\n\"\"note\"\"\"\n"),
           replaced(clean, "7,2,1,", "7,2,1.0,"),
           replaced(clean, ",,", ",NULL,"),
           replaced(clean, ",20000", ",20000.0"),
           replaced(replaced(clean, ",20000", ",\"20,000\""), "1700000000000000",
                    "\"1,700,000,000,000,000\""),
           replaced(replaced(replaced(clean, ",", ";"), ";20000", ";20.000"), ";4000", ";4000,0"),
       }) {
    EXPECT_EQ(traces_in(text), expected) << text;
  }
}

TEST(SpanCsv, ErrorsGiveTheFileTheLineAndTheCause) {
  const std::string clean = kHeader + kRows;
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "the file is empty"},
           {kHeader, "holds no traces"},
           {"\xff\xfet", "the text is UTF-16"},
           {"Dear reader,\nhello\n", "this is not a file of traces"},
           {"time,service,cpu\n1,shop,2\n", "this file holds metrics, not traces"},
           {replaced(clean, "operation", "op"), "the header has no column 'operation'"},
           {clean + "7,3,1,sto", "line 4: the row has 4 cells"},
           {replaced(clean, "check", "check,this"), "line 3: the row has 8 cells"},
           {replaced(clean, "check", "\"check"), "line 3: a quote is never closed"},
           {replaced(clean, "check", "v\xe9rifier"), "line 3: the text is not UTF-8"},
           {replaced(clean, ",4000", ",soon"), "line 3: duration_us is 'soon'"},
           {replaced(clean, "1700000000001000", "1.7E+15"),
            "line 3: start_us is '1.7E+15': a spreadsheet has rounded"},
           {replaced(clean, "1700000000001000", "1700000000001000000"),
            "line 3: start_us is '1700000000001000000', which is not a time in micro"},
           {replaced(replaced(clean, ",", ";"), ";20000", ";20.000"),
            "line 2: duration_us is '20.000', which may have"},
           {replaced(clean, ",,", ",9,"), "every trace was dropped (no_root: 1)"},
           {clean + '"' + std::string(40 << 20, 'x'), "line 4: the row is over 16 MiB"},
       }) {
    EXPECT_THAT(error_in(text), HasSubstr("/input: " + cause));
  }
}

TEST(Jaeger, EveryLayoutGivesWhatTheCsvGives) {
  const Traces expected = traces_in(kHeader + kRows);
  const std::string trace = jaeger_trace();
  for (const std::string& text : {
           reply(trace),
           trace,
           "[" + trace + "]",
           "\ufeff" + replaced(replaced(reply(trace), ",", " ,\r\n "), ":", " : "),
           reply("") + "\n" + reply("") + reply(trace) + "\n",
           replaced(trace, "/cart", R"(\/c\u0061rt)"),
           replaced(trace, "20000", R"("2e4")"),
           jaeger_trace(R"("parentSpanID":"0001")"),
           jaeger_trace(
               R"("references":[{"refType":"FOLLOWS_FROM","traceID":"7","spanID":"9"},)"
               R"({"refType":"CHILD_OF","traceID":"8","spanID":"9"},{"spanID":"1","traceID":"007"}])"),
       }) {
    EXPECT_EQ(traces_in(text), expected) << text;
  }
}

TEST(Jaeger, FollowersAndConsumersAreDetached) {
  const auto detached = [](std::string_view link) {
    return traces_in(jaeger_trace(link)).catalog.pert_variants.at(0).at(1).detached;
  };
  EXPECT_TRUE(detached(R"("references":[{"refType":"FOLLOWS_FROM","traceID":"7","spanID":"1"}])"));
  EXPECT_TRUE(detached(R"("parentSpanID":"1","tags":[{"value":"consumer","key":"span.kind"}])"));
  EXPECT_FALSE(detached(R"("parentSpanID":"1","tags":[{"value":"consumer","key":"role"}])"));
}

TEST(Jaeger, AFileCutAnywhereIsAnError) {
  const std::string whole = reply(jaeger_trace());
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error_in(whole.substr(0, size)), HasSubstr("/input: ")) << size;
    if (size > 0) {
      EXPECT_THAT(error_in(whole + whole.substr(0, size)), HasSubstr("/input: the JSON is")) << size;
    }
  }
}

TEST(Jaeger, ErrorsGiveTheCause) {
  EXPECT_THAT(error_in(R"({"data":null,"errors":[{"code":404,"msg":"trace not found"}]})"),
              HasSubstr("trace not found"));
  EXPECT_THAT(error_in(replaced(jaeger_trace(), "\"duration\"", "\"other\"")), HasSubstr("no duration"));
  EXPECT_THAT(error_in(replaced(jaeger_trace(), "\"p2\":", "\"p3\":")), HasSubstr("the process 'p2'"));
  EXPECT_THAT(error_in(R"({"resourceSpans":[]})"), HasSubstr("holds no traces"));
}

TEST(Pieces, LongFilesGiveTheSameOnAnyNumberOfThreads) {
  constexpr int kTraces = 12'000;
  std::string csv = kHeader;
  std::string json;
  for (int trace = 0; trace < kTraces; ++trace) {
    // The names hold what a careless cut would take for a boundary.
    csv += replaced(replaced(kRows, "7,", fmt::format("{},", trace)), "check",
                    R"(",{""traceID"":""1"",""spans"")"
                    "\n.\"");
    json += replaced(replaced(jaeger_trace(), "\"7\"", fmt::format("\"{}\"", trace)), "check",
                     R"(,{\"traceID\":\"1\",\"spans\"\n.)");
    json += trace + 1 < kTraces ? "," : "";
  }
  set_thread_count(1);
  const Traces expected = traces_in(csv);
  EXPECT_EQ(expected.spans, 2 * kTraces);
  set_thread_count(3);
  EXPECT_TRUE(traces_in(csv) == expected);
  EXPECT_TRUE(traces_in(reply(json)) == expected);
  EXPECT_THAT(error_in(csv + "bad\n" + csv + "worse\n"), HasSubstr(fmt::format("line {}:", 3 * kTraces + 2)));
}

TEST(Folders, OtherFilesArePassedOverButBrokenOnesAreNot) {
  const ScratchFolder folder;
  folder.write("a/root.csv", kHeader + kRows.substr(0, kRows.find("7,2")));
  folder.write("b/child.csv", kHeader + kRows.substr(kRows.find("7,2")));
  folder.write("metrics.csv", "time,service,cpu\n1,shop,2\n");
  folder.write(".hidden.json", "{\"data\":[");
  folder.write("README", "Notes");
  std::filesystem::create_directory_symlink(folder.path(), folder / "a/loop");
  std::string warning;
  const Traces traces =
      read_traces(std::vector{folder.path()}, {.warning = [&](const std::string& text) { warning = text; }});
  EXPECT_EQ(traces, traces_in(kHeader + kRows));
  EXPECT_THAT(warning, HasSubstr("README, in no format"));
  folder.write("failed.json", "");
  EXPECT_THAT(error_of([&] { traces_at(folder.path()); }), HasSubstr("failed.json: the file is empty"));
  EXPECT_THAT(error_of([&] { traces_at(folder / "absent"); }),
              HasSubstr("absent: cannot read: No such file"));
}

}  // namespace
}  // namespace tailgrad
