#include "base/threads.h"
#include "graph/names.h"
#include "graph/summary.h"
#include "tests/graph/fixtures.h"
#include "tests/graph/writers.h"

namespace tailgrad {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// The services on the way from the root to the last call.
std::string last_path(const Traces& traces) {
  const Catalog& catalog = traces.catalog;
  const CallTree& tree = catalog.span_variants.at(0);
  std::string path;
  for (auto call = static_cast<int32_t>(tree.size()) - 1; call >= 0; call = tree[call].parent)
    path.insert(0, catalog.services[catalog.operations[tree[call].operation].service]);
  return path;
}

std::string zipkin(std::string_view id, std::string_view parent, std::string_view service,
                   std::string_view rest) {
  return fmt::format(
      R"({{"traceId":"7","id":"{}","parentId":"{}","localEndpoint":{{"serviceName":"{}"}},{}}})", id, parent,
      service, rest);
}

const std::string kZipkinRoot = zipkin("1", "", "a", R"("timestamp":100,"duration":50)");

TEST(Zipkin, AServerThatSharesItsClientsIdHangsUnderItEvenIfItsClockIsEarly) {
  const Traces traces =
      traces_in(kZipkinRoot + zipkin("2", "1", "b", R"("kind":"CLIENT","timestamp":110,"duration":9)") +
                zipkin("2", "1", "c", R"("shared":true,"timestamp":90,"duration":5)") +
                zipkin("3", "2", "d", R"("timestamp":91,"duration":1)"));
  EXPECT_EQ(last_path(traces), "abcd");
  EXPECT_TRUE(traces.repaired.empty());
}

TEST(Zipkin, IncompleteSpansAreCounted) {
  const Traces traces = traces_in(kZipkinRoot + zipkin("1", "", "a", R"("timestamp":100)") +
                                  zipkin("1", "", "a", R"("tags":{"late":"yes"})") +
                                  zipkin("2", "1", "b", R"("timestamp":110)"));
  EXPECT_EQ(traces.requests.at(0).latency_us, 50);
  EXPECT_THAT(traces.repaired,
              ElementsAre(Pair("no_duration", 1), Pair("no_start_time", 1), Pair("repeated_span", 1)));
  EXPECT_THAT(error_in(zipkin("1", "", "a", R"("timestamp":100)")), HasSubstr("unfinished_root: 1"));
  EXPECT_THAT(error_in(zipkin("1", "", "a", R"("binaryAnnotations":[])")), HasSubstr("Zipkin's v1"));
}

TEST(Alibaba, ACallHangsUnderItsNearestCallerAndALostRootDropsTheTrace) {
  const Traces traces = traces_in(
      "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\n"
      "kept,5,0.1,(?),http,a,x,-9\nkept,6,0.1.1,a,rpc,b,x,4\nkept,6,0.1.1.2.1,?,db,c,,0\n"
      "kept,6,0.1.1.2.1,?,db,c,,0\nlost,5,0.1,a,rpc,b,x,4\nhalves,5,0.1,(?),rpc,b,x,4\nhalves,5,0.2,a,rpc,b,"
      "x,4\n");
  EXPECT_THAT(traces.requests, ElementsAre(is_request("kept", 5000, 9000)));
  EXPECT_EQ(last_path(traces), "abc");
  EXPECT_THAT(traces.dropped, ElementsAre(Pair("no_root", 2)));
  EXPECT_THAT(traces.repaired, ElementsAre(Pair("missing_parent", 1), Pair("repeated_span", 1)));
}

TEST(Alibaba, ItsRowsCanBeReadAsSpans) {
  const ScratchFolder folder;
  const std::string path = folder.write("calls",
                                        "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\nt,6,0.1,a,rpc,b,"
                                        "x,4\nt,5,0,(?),http,a,x,9\nlost,5,0.1,a,rpc,b,x,4\n");
  EXPECT_EQ(assemble_traces(read_spans({&path, 1}, "")), traces_at(path));
}

TEST(Alibaba, TheNearestCallerIsFoundAtAnyLengthOfId) {
  const auto dotted = [](std::string id, int steps) {
    for (int step = 0; step < steps; ++step) id += ".1";
    return id;
  };
  for (const int depth : {1, 2, 3, 4, 7, 8, 11, 12}) {
    for (const int gap : {1, 2, 4, 5, 200'000}) {
      for (const std::string root : {"0", "10"}) {
        const std::string caller = dotted(root, depth);
        // The second row's id starts as the caller's does, and is no caller of the last.
        const Traces traces =
            traces_in(fmt::format("traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\nt,6,{},?,db,c,,1\n"
                                  "t,5,{}1,a,rpc,d,x,4\nt,5,{},a,rpc,b,x,4\nt,5,{},(?),http,a,x,9\n",
                                  dotted(caller, gap), caller, caller, root));
        EXPECT_EQ(last_path(traces), "abc") << caller << " and " << gap << " more";
        EXPECT_EQ(traces.spans, 4);
      }
    }
  }
}

TEST(SpanCsv, TimesComeInAnyUnitThatIsNotAGuess) {
  const auto csv = [](std::string_view names, std::string_view cells) {
    return fmt::format("traceId,id,parent,Service Name,name,{}\n7,1,,shop,get,{}\n", names, cells);
  };
  const auto expected = is_request("7", 1700000000000000, 20000);
  for (const std::string& text :
       {csv("startTime,duration", "1700000000000000,20000"),
        csv("Start (ms),Duration (s)", "1700000000000,0.02"),
        csv("timestamp,durationNano", "2023-11-14T22:13:20Z,20000000"),
        csv("start,end", "1700000000,1700000000.02"), csv("start,duration", "14 Nov 2023 22:13:20,20 ms")}) {
    EXPECT_THAT(traces_in(text).requests, ElementsAre(expected)) << text;
  }
  const std::string unclear = csv("start,duration", "1700000000000,20");
  EXPECT_THAT(error_in(unclear), HasSubstr("--columns 'duration_ms=duration'"));
  EXPECT_THAT(error_in(csv("start,duration_us", "1000,20")), HasSubstr("--columns 'start_ms=start'"));
  const ScratchFolder folder;
  const auto read_as = [&](const std::string& text, const ColumnNames& columns) {
    return read_traces(std::vector{folder.write("spans", text)}, {}, columns).requests;
  };
  EXPECT_THAT(read_as(unclear, {{"duration_ms", "duration"}}), ElementsAre(expected));
  EXPECT_THAT(
      read_as("Req,N,Up,service,Who,name,start_us,duration_us,Took\n7,1,,x,shop,get,1700000000000000,1,20\n",
              {{"trace_id", "req"},
               {"span_id", "N"},
               {"parent_id", "Up"},
               {"service", "Who"},
               {"duration_ms", "Took"}}),
      ElementsAre(expected));
}

TEST(ApiNames, IdsInAPathAreFoldedAndWordsAreNot) {
  for (const char* id :
       {"17", "550e8400-e29b-41d4-a716-446655440000", "5f2b9c1e", "OLJCESPC7Z", "user-7001", "a@b.org"})
    EXPECT_EQ(fold_ids(fmt::format("GET /v2/{}/items?page=2", id)), "GET /v2/{id}/items");
  for (const char* name :
       {"/oauth2/v1beta1/sha256/", "shop.Cart/GetV2", "/a/{id1}/{b?}", "/page-3", "http://10.0.0.1:80/a"})
    EXPECT_EQ(fold_ids(name), name);
}

TEST(ApiNames, ABareMethodGetsItsRouteOrPath) {
  const auto name_of = [](std::string_view name, std::string_view tags) {
    const std::string rest =
        fmt::format(R"("timestamp":1,"duration":1,"name":"{}","tags":{{{}}})", name, tags);
    return traces_in(zipkin("1", "", "a", rest)).catalog.api_operation(0);
  };
  EXPECT_EQ(name_of("GET", R"("http.url":"http://h/u/ann","http.route":"/u/:name")"), "GET /u/:name");
  EXPECT_EQ(name_of("HTTP POST", R"("url.full":"https://h:80/cart/17?token=x")"), "POST /cart/{id}");
  EXPECT_EQ(name_of("checkout", R"("http.route":"/pay","spanID":"not Jaeger's")"), "checkout");
}

TEST(Sampling, AProbabilityGivesATraceItsWeight) {
  const auto weight_of = [](std::string_view tags) {
    const std::string rest = fmt::format(R"("timestamp":1,"duration":1,"tags":{{{}}})", tags);
    return summarize_apis(traces_in(zipkin("1", "", "a", rest))).at(0).requests;
  };
  EXPECT_EQ(weight_of(R"("sampler.type":"probabilistic","sampler.param":0.01)"), 100);
  EXPECT_EQ(weight_of(R"("sampler.type":"ratelimiting","sampler.param":0.5)"), 1);
  EXPECT_EQ(weight_of(R"("w3c.tracestate":"bot=th:8,ot=rv:0123456789abcd;th:c")"), 4);
  EXPECT_EQ(weight_of(R"("w3c.tracestate":"ot=th:0")"), 1);
}

TEST(EveryFormat, AFileCutAnywhereInItsJsonIsAnError) {
  for (const Writer& writer : kWriters) {
    const std::string whole = writer.write({{1, 1, 0, "shop", "get", 0, 5}});
    if (!whole.ends_with(']') && !whole.ends_with('}')) continue;
    for (size_t size = 1; size < whole.size(); size += 11)
      EXPECT_THAT(error_in(whole.substr(0, size)), HasSubstr("/input: ")) << writer.name << size;
  }
}

TEST(SlowEveryFormat, LongFilesAreReadInPieces) {
  std::vector<WrittenSpan> spans;
  for (int trace = 1; trace <= 16'000; ++trace) {
    spans.push_back({trace, 1, 0, "shop", fmt::format("GET /cart/{}", trace), trace, 9});
    spans.push_back({trace, 2, 1, "stock", "check", trace + 1, 4, false, "0.1"});
  }
  set_thread_count(3);
  const Traces expected = traces_in(kWriters[0].write(spans));
  EXPECT_EQ(expected.spans, std::ssize(spans));
  EXPECT_EQ(expected.catalog.apis.size(), 1);
  for (const Writer& writer : kWriters)
    EXPECT_TRUE(traces_in(writer.write(spans)) == expected) << writer.name;
}

std::vector<std::string> series_in(const std::string& name, std::string_view text) {
  const ScratchFolder folder;
  const std::vector<std::string> traced = {"shop", "stock.default"};
  std::vector<std::string> found;
  for (const MetricSummary& one :
       summarize_metrics(read_metrics(std::vector{folder.write(name, text)}, traced)))
    found.push_back(fmt::format("{} {} {:g} at {}", one.service, one.feature, one.mean, one.last_us / 1000));
  return found;
}

TEST(Grafana, ALegendNamesTheServiceAndThePanelTheFeature) {
  const std::string file = "RAM Used-data-as-joinbyfield-2024-03-05 15_53_00.csv";
  EXPECT_THAT(series_in(file,
                        "\ufeff\"Time\",\"shop-0\",\"shop-1\",\"stock-v2-5b67c48447-mv5hb\",\"Total\"\n"
                        "1970-01-01 00:00:15,1 KiB,3 KiB,1.5 kB,250 ms\n1970-01-01 00:00:20,,,,undefined\n"),
              ElementsAre("Total ram_used 0.25 at 15000", "shop ram_used 2048 at 15000",
                          "stock.default ram_used 1500 at 15000"));
  EXPECT_THAT(series_in(file, "Time,Shop - CPU,shop_load\n1,2,3\n"),
              ElementsAre("shop cpu 2 at 1000", "shop load 3 at 1000"));
  EXPECT_THAT(series_in("shop.csv", "Time,CPU\n1,2\n"), ElementsAre("shop cpu 2 at 1000"));
  EXPECT_THAT(series_in("cpu.csv", "sep=;\nSeries;Time;Value\nshop;1;2,5\n"),
              ElementsAre("shop cpu 2.5 at 1000"));
  EXPECT_THAT(series_in(file, R"(Time,"reads_total{a=""\"","", pod=""shop-0""}")"
                              "\n10,5\n20,25\n"),
              ElementsAre("shop reads_per_second 2 at 20000"));
}

TEST(MetricCsv, AlibabasTablesCountMillisecondsAndPodsAreFolded) {
  EXPECT_THAT(series_in("a",
                        ",msname,msinstanceid,nodeid,instance_cpu_usage,timestamp\n0,shop,a,1,1,30000\n1,"
                        "shop,b,2,3,30000\n"),
              ElementsAre("shop cpu 2 at 30000"));
  EXPECT_THAT(series_in("a", "timestamp,msname,msinstanceid,metrics,value\n60000,shop,a,HTTP_MCR,7\n"),
              ElementsAre("shop http_mcr 7 at 60000"));
  EXPECT_THAT(
      series_in(
          "a",
          "Time,TimeStamp,PodName,Cpu\n1970-01-01 00:00:09.5 +0000 UTC m=+1.2,9,shop-5b67c48447-mv5hb,4\n"),
      ElementsAre("shop cpu 4 at 9500"));
  EXPECT_THAT(series_in("a", "Date,Time,service,cpu\n1970-01-02,00:01,shop,4\n"),
              ElementsAre("shop cpu 4 at 86460000"));
}

}  // namespace
}  // namespace tailgrad
