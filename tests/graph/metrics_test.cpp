#include "graph/summary.h"
#include "graph/times.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string series(std::string_view labels, std::string_view values) {
  return fmt::format(R"({{"metric":{{{}}},"values":[{}]}})", labels, values);
}

std::string matrix_reply(const std::vector<std::string>& all) {
  std::string text = R"({"status":"success","data":{"resultType":"matrix","result":[)";
  for (const std::string& one : all) text += one + (&one == &all.back() ? "" : ",");
  return text + "]}}";
}

std::optional<double> just_after(const Metrics& metrics, const char* service, const char* feature,
                                 int64_t second) {
  return metrics.series(service, feature).before(second * kSecond + 1);
}

TEST(MetricSeries, GivesTheSampleTakenStrictlyBeforeUntilItExpires) {
  const MetricSeries readings(
      {{10 * kSecond, 1}, {20 * kSecond, NAN}, {30 * kSecond, 3}, {3630 * kSecond, 4}});
  EXPECT_EQ(readings.before(10 * kSecond), std::nullopt);
  EXPECT_EQ(readings.before(20 * kSecond), 1);
  EXPECT_EQ(readings.before(20 * kSecond + 1), std::nullopt);
  EXPECT_EQ(readings.before(330 * kSecond), 3);
  EXPECT_EQ(readings.before(331 * kSecond), std::nullopt);
  EXPECT_EQ(readings.before(7230 * kSecond), 4);
}

TEST(Metrics, APeriodEndsWhenAnyReadingChanges) {
  const Metrics metrics = metrics_in("time,service,cpu\n10,a,1\n20,b,2\n");
  EXPECT_EQ(metrics.period_at(11 * kSecond), metrics.period_at(20 * kSecond));
  EXPECT_NE(metrics.period_at(20 * kSecond), metrics.period_at(21 * kSecond));
  EXPECT_NE(metrics.period_at(310 * kSecond), metrics.period_at(311 * kSecond));
  EXPECT_EQ(just_after(metrics, "unknown", "cpu", 20), std::nullopt);
}

TEST(Prometheus, CountersBecomeRatesAcrossResetsAndReplies) {
  const char* labels = R"("__name__":"reads_total","service":"shop")";
  const Metrics metrics =
      metrics_in(matrix_reply({series(labels, R"([20,"130"],[30,"5"],[40,"NaN"],[50,"45"])")}) +
                 matrix_reply({series(labels, R"([0,"100"],[10,"110"],[20,"130"])")}));
  std::vector<std::optional<double>> rates;
  for (int second = 0; second <= 50; second += 10)
    rates.push_back(just_after(metrics, "shop", "reads_per_second", second));
  EXPECT_THAT(rates, ElementsAre(std::nullopt, 1, 2, 0.5, std::nullopt, 2));
}

TEST(Prometheus, ContainersAddUpAndPodsAreAveraged) {
  const auto memory = [](std::string_view labels, std::string_view values) {
    return series(R"("__name__":"container_memory_working_set_bytes","service":"kubelet","id":"/k",)" +
                      std::string(labels),
                  values);
  };
  const Metrics metrics = metrics_in(matrix_reply({
      memory(R"("pod":"web-shop-5b67c48447-mv5hb","container":"app")",
             R"([0,"10"],[10,"10"],[20,"10"],[30,"10"])"),
      memory(R"("pod":"web-shop-5b67c48447-mv5hb","container":"proxy")",
             R"([0,"2"],[10,"2"],[20,"2"],[30,"2"])"),
      memory(R"("pod":"web-shop-5b67c48447-mv5hb")", R"([0,"13"],[10,"13"])"),
      memory(R"("pod":"web-shop-5b67c48447-mv5hb","container":"POD")", R"([0,"1"],[10,"1"])"),
      memory(R"("pod":"web-shop-5b67c48447-9z2ft","container":"app")", R"([0,"20"],[10,"20"])"),
      memory(R"("pod":"redis-0")", R"([0,"7"])"),
      memory(R"("node":"one")", R"([0,"999"])"),
  }));
  EXPECT_EQ(metrics.by_service().size(), 2);
  EXPECT_EQ(just_after(metrics, "web-shop", "memory", 10), 16);
  EXPECT_EQ(just_after(metrics, "web-shop", "memory", 30), 12);
  EXPECT_EQ(just_after(metrics, "redis", "memory", 0), 7);
}

TEST(Prometheus, TheTracesChooseTheLabelAndTheFileNamesAnUnnamedSeries) {
  const std::string text = matrix_reply({series(R"("app":"store","job":"cart")", R"([0.5,"3"])")});
  EXPECT_EQ(just_after(metrics_in(text), "store", "query", 1), 3);
  EXPECT_EQ(just_after(metrics_in(text, {"Cart"}), "Cart", "query", 1), 3);
}

TEST(Prometheus, ErrorsGiveTheCause) {
  const std::string whole = matrix_reply({series(R"("app":"a")", R"([0,"3"])")});
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"status":"error","errorType":"bad_data","error":"too many points"})", "too many points"},
           {R"({"data":{"resultType":"vector","result":[]}})", "query_range"},
           {matrix_reply({}), "holds no metrics"},
           {matrix_reply({series("", R"([0,"3"])")}), "that names a service"},
           {whole.substr(0, whole.size() - 1), "cut off"},
           {R"({"data":[{"spans":[{"spanID":"1"}]}]})", "holds traces, not metrics"}}) {
    EXPECT_THAT(error_of([&text = text] { metrics_in(text); }),
                testing::AllOf(HasSubstr("query.json: "), HasSubstr(cause)));
  }
}

TEST(MetricCsv, IsReadTheSameHoweverItWasSaved) {
  for (const char* text : {
           "time,service,cpu,memory\n1700000000,shop,1234.5,\n",
           "Time;Service;CPU;Memory\r\n14.11.2023 22:13:20;Shop;1.234,5;n/a\r\n",
           ",timestamp,service,zone,cpu\n0,1700000000000,shop,eu,\"1,234.5\"\n",
           "time,service,pod,cpu\n2023-11-14T22:13:20Z,shop,a,1234\n2023-11-14 23:13:20+01:00,shop,b,1235\n",
       }) {
    const Metrics metrics = metrics_in(text, {"shop"});
    EXPECT_THAT(metrics.features(), ElementsAre("cpu")) << text;
    EXPECT_EQ(just_after(metrics, "shop", "cpu", 1700000000), 1234.5) << text;
    EXPECT_EQ(metrics.series("shop", "cpu").before(1700000000 * kSecond), std::nullopt) << text;
  }
}

TEST(Times, AreReadInManySpellingsButNeverGuessed) {
  for (const char* text :
       {"1700000000", "1700000000000000000", "2023-11-14T22:13:20.000Z", "2023/11/14 22:13:20 UTC",
        "2023-11-15T03:43:20+05:30", "2023-11-14 18:43:20 -0330", "2023-11-14 23:13:20+01",
        "11/14/2023 10:13:20 PM", "14/11/2023 22:13:20", "14 Nov 2023 22:13:20"}) {
    EXPECT_EQ(parse_time(text), 1700000000 * kSecond) << text;
  }
  EXPECT_EQ(format_time(parse_time("2024-02-29")), "2024-02-29T00:00:00Z");
  EXPECT_THAT(error_of([] { parse_time("01/02/2024 10:00"); }), HasSubstr("the day or the month"));
  for (const char* text :
       {"", "noon", "2023-02-30", "2023-11-14 25:00", "2023-11-14 10:00 CET", "1/2/24", "-5", "nan"}) {
    EXPECT_THROW(parse_time(text), Error) << text;
  }
}

TEST(Metrics, ThatSayNothingOfTheTracesAreRefusedWithBothSides) {
  const Traces traces = assemble({{{"a", "", "shop", 1000 * kSecond, 1001 * kSecond}}});
  const auto check = [&](const char* row) {
    return error_of([&] { require_overlap(metrics_in(std::string("time,service,cpu\n") + row), traces); });
  };
  EXPECT_EQ(check("999,shop,1"), "no error");
  EXPECT_THAT(check("999,store,1"), HasSubstr("they name store, and the traces name shop"));
  EXPECT_THAT(check("1000,shop,1"), HasSubstr("cover no request: they run from 1970-01-01T00:16:40Z"));
}

}  // namespace
}  // namespace tailgrad
