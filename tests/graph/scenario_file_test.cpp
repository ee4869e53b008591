#include "graph/simulator/scenario_file.h"

#include <nlohmann/json.hpp>

#include "graph/simulator/simulator.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

constexpr const char* kSmallScenario = R"({
  "version": 1, "requests_per_s": 10,
  "services": [{"name": "web"}, {"name": "db", "faults": [{"duration_s": 60}], "replicas": [{"version": "v1"}]}],
  "apis": [{"root": {"service": "web", "operation": "GET /", "stages": [[{"service": "db", "operation": "find", "retries": 1}]]}}],
  "settings": [{"name": "first", "weights": {"db-v1": 1}}]})";

TEST(ScenarioFile, SlowAPrintedScenarioSimulatesAsItsOriginal) {
  const auto outcome = [](Scenario scenario) {
    scenario.duration_s = 120;
    std::vector<double> figures;
    const Simulation simulation = simulate(scenario, 200, 1, [&](std::span<const SimulatedSpan> spans) {
      for (const SimulatedSpan& span : spans)
        figures.push_back(static_cast<double>(span.start_us + span.duration_us));
    });
    for (const Scrape& scrape : simulation.scrapes | std::views::join)
      figures.push_back(scrape.cpu + scrape.memory);
    return figures;
  };
  for (const std::string_view name : kBuiltInScenarios) {
    const Scenario original = built_in_scenario(name);
    const Scenario read = parse_scenario(format_scenario(original));
    EXPECT_TRUE(outcome(read) == outcome(original)) << name;
    EXPECT_EQ(read.settings.size(), original.settings.size());
    EXPECT_EQ(read.duration_s, original.duration_s);
    EXPECT_EQ(read.default_traces, original.default_traces);
  }
}

TEST(ScenarioFile, AnErrorNamesTheKey) {
  EXPECT_EQ(parse_scenario(kSmallScenario).settings[0].weights.at("db-v1"), 1);
  constexpr std::array<const char*, 3> kCases[] = {
      {"/version", "2", "version: must be 1"},
      {"/start", "\"soon\"", "start: "},
      {"/engine", "\"fast\"", "engine: must be"},
      {"/engine", "\"sampled\"", "settings: need the engine"},
      {"/scrape_interval_s", "1.5", "scrape_interval_s: must be a whole number"},
      {"/rhythm", "[1, -1]", "rhythm[1]: must be a number"},
      {"/services", "[]", "services: must be a list of 1 to"},
      {"/services/1", "{}", "services[1].name: is missing"},
      {"/services/1/name", "\"web\"", "services[1].name: 'web' is there twice"},
      {"/services/1/name", "\"=1+1\"", "services[1].name: must be a name"},
      {"/services/1/name", "\"a,b\"", "services[1].name: must be a name"},
      {"/services/1/core", "2", "services[1].core: is not a key: try name, cores,"},
      {"/services/1/cores", "0", "services[1].cores: must be a number from 0.01 to 1024"},
      {"/services/1/cores", "\"2\"", "services[1].cores: must be a number"},
      {"/services/1/monitored", "0", "services[1].monitored: must be true or false"},
      {"/services/1/faults/0/every_s", "30", "services[1].faults[0].every_s: must be at least"},
      {"/apis/0/root/retries", "1", "apis[0].root: has no caller"},
      {"/apis/0/root/stages/0", "{}", "apis[0].root.stages[0]: must be a list"},
      {"/apis/0/root/stages/0/0/service", "\"bd\"", "apis[0].root.stages[0][0].service: 'bd' is not"},
      {"/apis/0/root/stages/0/0/on_miss", "\"web\"", "apis[0].root.stages[0][0].on_miss: 'web' is not"},
      {"/apis/0/root/stages/0/0/retries", "0.5", "apis[0].root.stages[0][0].retries: must be a whole"},
      {"/apis/0/root/stages/0/0/detached", "true", "apis[0].root.stages[0][0].detached: "},
      {"/settings/0/name", "\"..\"", "settings[0].name: must be a name"},
      {"/settings/0/name", "\"a/b\"", "settings[0].name: must be a folder's name"},
      {"/settings/0/weights/db-v2", "1", "settings[0].weights.db-v2: is not a replica"}};
  for (const auto& [pointer, value, message] : kCases) {
    nlohmann::json json = nlohmann::json::parse(kSmallScenario);
    json[nlohmann::json::json_pointer(pointer)] = nlohmann::json::parse(value);
    EXPECT_THAT(error_of([&] { parse_scenario(json.dump()); }), testing::StartsWith(message));
  }
  EXPECT_THAT(error_of([] { parse_scenario("{\n,"); }), testing::HasSubstr("line 2"));
}

TEST(ScenarioFile, RefusesWhatIsPastItsLimits) {
  const auto chain = [](int depth, int retries) {
    std::string text =
        R"({"version": 1, "requests_per_s": 1, "services": [{"name": "a"}], "apis": [{"root": )";
    for (int level = 0; level < depth; ++level)
      text += fmt::format(R"({{"service": "a", "operation": "b", "retries": {}, "stages": [[)",
                          level > 0 ? retries : 0);
    for (int level = 0; level < depth; ++level) text += "]]}";
    return text + "}]}";
  };
  EXPECT_EQ(error_of([&] { parse_scenario(chain(64, 0)); }), "no error");
  EXPECT_THAT(error_of([&] { parse_scenario(chain(10'000, 0)); }), testing::HasSubstr("nested too deeply"));
  EXPECT_THAT(error_of([&] { parse_scenario(chain(30, 1)); }), testing::HasSubstr("counting retries"));

  Scenario scenario = parse_scenario(chain(1, 0));
  scenario.duration_s = kLongestRunS;
  scenario.requests_per_s = 100;
  scenario.scrape_interval_s = 1;
  const auto run = [&] { simulate(scenario, 1, 0, [](std::span<const SimulatedSpan>) {}); };
  EXPECT_THAT(error_of(run), testing::HasSubstr("use the sampled engine"));
  scenario.engine = Scenario::Engine::kSampled;
  EXPECT_THAT(error_of(run), testing::HasSubstr("intervals between scrapes"));
}

}  // namespace
}  // namespace tailgrad
