#include <set>

#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Istio's default format, for a call from one address to another.
std::string istio_line(const char* seconds, int ms, const char* cluster, const char* from, const char* to,
                       const char* id = "a-1") {
  return fmt::format(
      R"([2024-03-01T09:30:{}Z] "GET /items/17?page=2 HTTP/1.1" 200 - via_upstream - "-" 0 178 {} 1 "-" "curl/8 (x; y) z" )"
      R"("{}" "shop:9080" "{}:9080" {} 127.0.0.6:4711 {}:9080 {}:50698 - default)"
      "\n",
      seconds, ms, id, to, cluster, to, from);
}

// Each span as "service version instance kind duration <- its parent's duration".
std::multiset<std::string> spans_at(const std::string& path) {
  const std::vector<SpanTable> tables = read_spans({&path, 1}, "");
  std::vector<SpanTable::OperationName> names;
  for (const SpanTable& table : tables) names.append_range(table.operations());
  std::multiset<std::string> found;
  for_each_trace(tables, [&](const std::string&, const SpanTree& tree) {
    const auto describe = [&](int32_t index, int64_t parent_us) {
      const auto& name =
          *std::ranges::find(names, tree.span(index).operation, &SpanTable::OperationName::key);
      found.insert(fmt::format("{} {} {} {} {} <- {}", name.service, name.origin.version,
                               name.origin.instance,
                               name.origin.client ? "to " + name.origin.peer : name.name,
                               tree.span(index).duration_us / 1000, parent_us / 1000));
    };
    describe(tree.top_down()[0], 0);
    for (const int32_t parent : tree.top_down()) {
      for (const int32_t child : tree.children(parent)) describe(child, tree.span(parent).duration_us);
    }
  });
  return found;
}

TEST(AccessLog, LinksSidecarsLinesIntoATrace) {
  constexpr const char* kToStock = "outbound|9080|v2|stock.default.svc.cluster.local";
  const ScratchFolder folder;
  folder.write("shop-5b67c48447-x2x9z.log",
               "2024-03-01T09:00:00.000000Z\tinfo\tEnvoy proxy is ready\r\n" +
                   istio_line("00.010", 20, kToStock, "10.0.0.1", "10.0.0.2") +
                   istio_line("00.040", 30, kToStock, "10.0.0.1", "10.0.0.2") +
                   istio_line("00.075", 5, "outbound|443||api.example.com", "10.0.0.1", "192.0.2.1") +
                   istio_line("00.000", 90, "inbound|9080||", "192.0.2.7", "10.0.0.1"));
  const std::string second = istio_line("00.044", 26, "inbound|9080||", "10.0.0.1", "10.0.0.2");
  folder.write("stock-0.log",
               istio_line("00.013", 17, "inbound|9080||", "10.0.0.1", "10.0.0.2") + second + second);
  EXPECT_THAT(spans_at(folder.path()),
              testing::UnorderedElementsAre("shop  shop-5b67c48447-x2x9z GET /items/{id} 90 <- 0",
                                            "shop  shop-5b67c48447-x2x9z to stock-v2 20 <- 90",
                                            "shop  shop-5b67c48447-x2x9z to stock-v2 30 <- 90",
                                            "shop  shop-5b67c48447-x2x9z to api.example.com 5 <- 90",
                                            "stock v2 stock-0 GET /items/{id} 17 <- 20",
                                            "stock v2 stock-0 GET /items/{id} 26 <- 30"));
  EXPECT_EQ(traces_at(folder.path()).requests.at(0).start_us, 1709285400'000000);
}

TEST(AccessLog, ReadsAFrontProxyAloneAsTextOrJson) {
  const char* text =
      R"([2024-03-01T09:30:00.250Z] "POST /pay HTTP/2" 204 - 154 0 226 100 "10.0.35.28" "go" "id-1" "till" "10.0.2.1:80")";
  const char* json =
      R"({"start_time":"2024-03-01T09:30:00.250Z","method":"POST","path":"/pay","duration":226,"request_id":"id-1",)"
      R"("upstream_cluster":"till","upstream_host":"10.0.2.1:80","route_name":null,"tls":{"version":1.3}})";
  for (const std::string line : {text, json}) {
    for (const std::string prefix : {"", "[pod/front/envoy] 2024-03-01T09:30:01.000000000Z "}) {
      EXPECT_THAT(spans_at(ScratchFolder().write("envoy.log", prefix + line + "\r\n")),
                  ElementsAre("till  10.0.2.1:80 POST /pay 226 <- 0"));
    }
    for (const size_t kept : {size_t{9}, size_t{60}, line.size() - 3}) {
      EXPECT_THAT(error_of([&] { traces_in(line + '\n' + line.substr(0, kept)); }), HasSubstr("cut off"))
          << kept;
    }
  }
}

TEST(Origins, ComeFromJaegersTags) {
  const auto origin_with = [](const char* sampler, const char* attribute) {
    const ScratchFolder folder;
    const std::string path = folder.write(
        "a.json",
        fmt::format(
            R"({{"traceID":"1","spans":[{{"spanID":"2","operationName":"op","startTime":5,"duration":1,"processID":"p","tags":[)"
            R"({{"key":"error","value":true}},{{"value":0.25,"key":"sampler.param"}},{{"key":"sampler.type","value":"{}"}}]}}],)"
            R"("processes":{{"p":{{"tags":[{{"key":"ip","value":"10.0.0.1"}},{{"key":"hostname","value":"pod-1"}},)"
            R"({{"key":"service.version","value":"1.2"}},{{"key":"zone","value":"west"}}],"serviceName":"shop"}}}}}})",
            sampler));
    for (const SpanTable& table : read_spans({&path, 1}, attribute)) {
      if (table.size() > 0) return table.operations().at(0).origin;
    }
    return Origin{};
  };
  EXPECT_THAT(origin_with("probabilistic", ""), testing::FieldsAre("1.2", "pod-1", false, "", 0.25, ""));
  EXPECT_THAT(origin_with("ratelimiting", "zone"),
              testing::FieldsAre("west", "pod-1", false, "", 0, "ratelimiting"));
}

// As rsyslog writes it.
std::string haproxy_line(const char* seconds, const char* server, const char* timers) {
  return fmt::format(
      "Mar  1 09:30:01 lb haproxy[14389]: 10.0.1.2:33317 [01/Mar/2024:09:30:{}] www~ app/{} {} 200 2750 - - "
      "---- 1/1/1/1/0 0/0 {{shop.test|a [b] c}} \"GET https://shop.test/items/17?page=2 HTTP/2.0\"\n",
      seconds, server, timers);
}

TEST(HaproxyLog, MakesATraceOfEachRequestThatReachedAServer) {
  const std::string twice = haproxy_line("01.250", "web2", "0/5/1/-1/3006");
  const std::string log =
      "[NOTICE]   (1) : New worker (8) forked\n" + haproxy_line("00.655", "web1", "10/0/30/69/109") + twice +
      twice + haproxy_line("02.000", "<NOSRV>", "0/-1/-1/-1/0") + haproxy_line("03.000", "db", "0/0/5007") +
      "10.0.1.2:1 [01/Mar/2024:09:30:04.000] www/1: SSL handshake failure\n";
  EXPECT_THAT(spans_at(ScratchFolder().write("haproxy.log", log)),
              ElementsAre("app  web1 GET /items/{id} 99 <- 0", "app  web2 GET /items/{id} 3006 <- 0"));
  std::tm local{.tm_min = 30, .tm_hour = 9, .tm_mday = 1, .tm_mon = 2, .tm_year = 124, .tm_isdst = -1};
  EXPECT_EQ(traces_in(log).requests.at(0).start_us, std::mktime(&local) * kSecond + 665'000);
}

TEST(HaproxyLog, RefusesTimesThatAreNotFinal) {
  const std::string line = haproxy_line("00.655", "web1", "10/0/30/69/109");
  EXPECT_THAT(error_in(line + line.substr(0, line.find("109") + 2)), HasSubstr("cut off"));
  EXPECT_THAT(error_in(haproxy_line("00.655", "web1", "10/0/30/69/+109")), HasSubstr("logasap"));
  EXPECT_THAT(error_in(haproxy_line("00.655", "web1", "10/0/30/69/1e99")), HasSubstr("not a number"));
}

}  // namespace
}  // namespace tailgrad
