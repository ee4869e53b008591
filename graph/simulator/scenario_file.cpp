#include "graph/simulator/scenario_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

constexpr int kScenarioVersion = 1;
constexpr size_t kMostScenarioBytes = 64 << 20;
constexpr int kDeepestScenario = 200;  // In lists and objects, of which a call takes three.
constexpr double kMostSpansOfRequest = 100'000;
constexpr size_t kLongestName = 200;

// What a key may hold. For a list it is about the items, except `required` and `most`.
struct KeyRule {
  double min = 0;
  double max = 0;
  bool required = false;
  size_t most = 100'000;
};
constexpr KeyRule kNeeded = {.required = true};
constexpr KeyRule kShare = {0, 1};
constexpr KeyRule kWeight = {0, 1e9};
constexpr KeyRule kSlowness = {0.01, 100};
constexpr KeyRule kMilliseconds = {0, 1e6};

// The keys of each object, for reading and writing alike: key(name, member, rule).
template <class Item>
void for_each_key(const auto& key) {
  if constexpr (std::is_same_v<Item, Scenario::Replica>) {
    key("version", &Item::version, kNeeded);
    key("slowness", &Item::slowness, kSlowness);
    key("network_ms", &Item::network_ms, kMilliseconds);
    key("weight", &Item::weight, kWeight);
  } else if constexpr (std::is_same_v<Item, Scenario::Fault>) {
    key("duration_s", &Item::duration_s, {1, kLongestRunS, true});
    key("every_s", &Item::every_s, {0, 100 * kLongestRunS});
    key("at_s", &Item::at_s, {0, kLongestRunS});
    key("background_cores", &Item::background_cores, {0, kMostCores});
    key("slowness", &Item::slowness, kSlowness);
    key("errors", &Item::errors, kShare);
    key("cache_loss", &Item::cache_loss, kShare);
  } else if constexpr (std::is_same_v<Item, Scenario::Service>) {
    key("name", &Item::name, kNeeded);
    key("cores", &Item::cores, {kFewestCores, kMostCores});
    key("memory_mib", &Item::memory_mib, {1, 1e7});
    key("leak_kib", &Item::leak_kib, {0, 1e6});
    key("background_cores", &Item::background_cores, {0, kMostCores});
    key("contention", &Item::contention, {0, 10});
    key("hit_rate", &Item::hit_rate, kShare);
    key("monitored", &Item::monitored, {});
    key("replicas", &Item::replicas, {.most = 1000});
    key("faults", &Item::faults, {.most = 100});
  } else if constexpr (std::is_same_v<Item, Scenario::Step>) {
    key("service", &Item::service, kNeeded);
    key("operation", &Item::operation, kNeeded);
    key("work_ms", &Item::work_ms, kMilliseconds);
    key("probability", &Item::probability, kShare);
    key("on_miss", &Item::on_miss, {});
    key("detached", &Item::detached, {});
    key("timeout_ms", &Item::timeout_ms, kMilliseconds);
    key("retries", &Item::retries, {0, 10});
    key("stages", &Item::stages, {});
  } else if constexpr (std::is_same_v<Item, Scenario::Api>) {
    key("share", &Item::share, kWeight);
    key("root", &Item::root, kNeeded);
  } else if constexpr (std::is_same_v<Item, Scenario::Setting>) {
    key("name", &Item::name, kNeeded);
    key("weights", &Item::weights, {kWeight.min, kWeight.max, true});
  } else {
    key("engine", &Item::engine, {});
    key("duration_s", &Item::duration_s, {0, kLongestRunS});
    key("traces", &Item::default_traces, {1, 1e7});
    key("scrape_interval_s", &Item::scrape_interval_s, {1, 3600});
    key("requests_per_s", &Item::requests_per_s, {0.001, 1e7, true});
    key("rhythm", &Item::rhythm, {.min = 0.001, .max = 1e9, .most = 1440});
    key("load_period_s", &Item::load_period_s, {1, kLongestRunS});
    key("load_drift", &Item::load_drift, kShare);
    key("load_drift_s", &Item::load_drift_s, {1, kLongestRunS});
    key("services", &Item::services, kNeeded);
    key("apis", &Item::apis, {.required = true, .most = 10'000});
    key("settings", &Item::settings, {.most = 1000});
  }
}

// Names go into CSV cells and folders' names as they are, and must not be formulas.
bool is_plain_name(std::string_view name) {
  const auto is_special = [](unsigned char letter) {
    return letter < ' ' || letter == 0x7f || letter == ',' || letter == '"';
  };
  return !name.empty() && name.size() <= kLongestName && !std::string_view("=+-@. ").contains(name[0]) &&
         name.back() != ' ' && std::ranges::none_of(name, is_special);
}

std::string key_path(const std::string& path, std::string_view key) {
  return fmt::format("{}{}{:.200}", path, path.empty() ? "" : ".", key);
}

template <class Value>
void read_value(const nlohmann::json& json, const std::string& path, const KeyRule& rule, int depth,
                Value& value) {
  require(depth <= kDeepestScenario, "{:.60}...: calls are nested too deeply", path);
  if constexpr (std::is_same_v<Value, bool>) {
    require(json.is_boolean(), "{}: must be true or false", path);
    value = json;
  } else if constexpr (std::is_arithmetic_v<Value>) {
    const double number = json.is_number() ? json.get<double>() : NAN;
    constexpr bool kWhole = std::is_integral_v<Value>;
    require(number >= rule.min && number <= rule.max && (!kWhole || number == std::floor(number)),
            "{}: must be a {}number from {} to {}", path, kWhole ? "whole " : "", rule.min, rule.max);
    value = static_cast<Value>(number);
  } else if constexpr (std::is_same_v<Value, Scenario::Engine>) {
    require(json == "events" || json == "sampled", R"({}: must be "events" or "sampled")", path);
    value = json == "events" ? Value::kEvents : Value::kSampled;
  } else if constexpr (std::is_same_v<Value, std::string>) {
    if (json.is_string()) value = json;
    require(is_plain_name(value),
            "{}: must be a name of up to {} bytes, with no comma, quote or control character, no space at "
            "its ends and none of =+-@. first",
            path, kLongestName);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    require(json.is_object(), "{}: must be an object", path);
    for (const auto& [key, item] : json.items())
      read_value(item, key_path(path, key), rule, depth + 1, value[key]);
  } else if constexpr (std::ranges::range<Value>) {
    require(json.is_array() && json.size() <= rule.most && !(rule.required && json.empty()),
            "{}: must be a list of {} to {} items", path, int{rule.required}, rule.most);
    value.resize(json.size());
    for (size_t i = 0; i < value.size(); ++i)
      read_value(json[i], fmt::format("{}[{}]", path, i), rule, depth + 1, value[i]);
  } else {
    require(json.is_object(), "{}: must be an object", path);
    std::vector<std::string_view> known;
    for_each_key<Value>([&](const char* key, auto, const KeyRule&) { known.emplace_back(key); });
    for (const auto& item : json.items()) {
      if (!std::ranges::contains(known, item.key()))
        fail("{}: is not a key: try {}", key_path(path, item.key()), fmt::to_string(fmt::join(known, ", ")));
    }
    for_each_key<Value>([&](const char* key, auto member, const KeyRule& its_rule) {
      if (json.contains(key))
        return read_value(json[key], key_path(path, key), its_rule, depth + 1, value.*member);
      if (its_rule.required) fail("{}: is missing", key_path(path, key));
    });
  }
}

template <class Value>
nlohmann::ordered_json written_value(const Value& value) {
  if constexpr (std::is_same_v<Value, Scenario::Engine>) {
    return value == Value::kEvents ? "events" : "sampled";
  } else if constexpr (std::is_same_v<Value, double>) {
    return value == std::floor(value) ? nlohmann::ordered_json(std::llround(value))
                                      : nlohmann::ordered_json(value);
  } else if constexpr (std::is_constructible_v<nlohmann::ordered_json, Value> &&
                       !std::is_same_v<Value, std::vector<double>>) {
    return value;
  } else if constexpr (std::ranges::range<Value>) {
    auto list = nlohmann::ordered_json::array();
    for (const auto& item : value) list.push_back(written_value(item));
    return list;
  } else {
    static const Value kDefaults{};
    auto object = nlohmann::ordered_json::object();
    for_each_key<Value>([&](const char* key, auto member, const KeyRule& rule) {
      auto item = written_value(value.*member);
      if (rule.required || item != written_value(kDefaults.*member)) object[key] = std::move(item);
    });
    return object;
  }
}

using ServicesByName = std::map<std::string_view, const Scenario::Service*>;

// Returns the most spans that the call can make.
double check_step(const Scenario::Step& step, const std::string& path, const ServicesByName& services) {
  require(services.contains(step.service), "{}.service: '{}' is not one of the services", path, step.service);
  require(
      step.on_miss.empty() || (services.contains(step.on_miss) && services.at(step.on_miss)->hit_rate > 0),
      "{}.on_miss: '{}' is not a service with a hit_rate", path, step.on_miss);
  require(!step.detached || (step.retries == 0 && step.timeout_ms == 0),
          "{}.detached: a call that is not waited for has no timeout or retries", path);
  double spans = 1;
  for (size_t stage = 0; stage < step.stages.size(); ++stage) {
    for (size_t call = 0; call < step.stages[stage].size(); ++call)
      spans +=
          check_step(step.stages[stage][call], fmt::format("{}.stages[{}][{}]", path, stage, call), services);
  }
  spans *= 1 + step.retries;
  require(spans <= kMostSpansOfRequest, "{}: can make over {} spans, counting retries", path,
          kMostSpansOfRequest);
  return spans;
}

// What no key can say alone.
void check_scenario(const Scenario& scenario) {
  require(scenario.scrape_interval_s == std::floor(scenario.scrape_interval_s),
          "scrape_interval_s: must be a whole number");
  ServicesByName services;
  std::set<std::string> replicas;
  for (size_t i = 0; i < scenario.services.size(); ++i) {
    const Scenario::Service& service = scenario.services[i];
    require(services.emplace(service.name, &service).second, "services[{}].name: '{}' is there twice", i,
            service.name);
    for (size_t j = 0; j < service.replicas.size(); ++j) {
      require(replicas.insert(service.name + '-' + service.replicas[j].version).second,
              "services[{}].replicas[{}].version: '{}' is there twice", i, j, service.replicas[j].version);
    }
    for (size_t j = 0; j < service.faults.size(); ++j) {
      const Scenario::Fault& fault = service.faults[j];
      require(fault.every_s == 0 || (fault.every_s >= fault.duration_s && fault.at_s == 0),
              "services[{}].faults[{}].every_s: must be at least duration_s, and cannot go with at_s", i, j);
    }
  }
  for (size_t i = 0; i < scenario.apis.size(); ++i) {
    const Scenario::Step& root = scenario.apis[i].root;
    require(root.probability == 1 && root.on_miss.empty() && !root.detached && root.timeout_ms == 0 &&
                root.retries == 0,
            "apis[{}].root: has no caller, so takes only service, operation, work_ms and stages", i);
    check_step(root, fmt::format("apis[{}].root", i), services);
  }
  require(scenario.settings.empty() || scenario.engine == Scenario::Engine::kEvents,
          R"(settings: need the engine "events")");
  std::set<std::string_view> folders;
  for (size_t i = 0; i < scenario.settings.size(); ++i) {
    const auto& [name, weights] = scenario.settings[i];
    require(!name.contains('/') && folders.insert(name).second,
            "settings[{}].name: must be a folder's name of its own", i);
    for (const auto& [replica, weight] : weights)
      require(replicas.contains(replica), "settings[{}].weights.{:.200}: is not a replica's SERVICE-VERSION",
              i, replica);
  }
}

int64_t start_in(const nlohmann::json& start) try {
  require(start.is_string(), "must be a date");
  const int64_t start_us = parse_time(start.get<std::string>());
  require(start_us % kMicrosPerSecond == 0 && start_us >= parse_time("2000-01-01T00:00:00Z") &&
              start_us < parse_time("2200-01-01T00:00:00Z"),
          "must be a whole second of the years 2000 to 2199");
  return start_us;
} catch (const Error& error) {
  fail("start: {}", error.what());
}

}  // namespace

Scenario parse_scenario(std::string_view text) {
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("is not JSON: {:.300}", message.substr(message.find(' ') + 1));
  }
  require(json.is_object() && json["version"] == kScenarioVersion, "version: must be {}", kScenarioVersion);
  Scenario scenario;
  if (!json.contains("start")) json["start"] = "2024-03-04T00:00:00Z";
  scenario.start_us = start_in(json["start"]);
  json.erase("version");
  json.erase("start");
  read_value(json, "", {}, 0, scenario);
  check_scenario(scenario);
  return scenario;
}

std::string format_scenario(const Scenario& scenario) {
  nlohmann::ordered_json json = {{"version", kScenarioVersion}, {"start", format_time(scenario.start_us)}};
  json.update(written_value(scenario));
  return json.dump(2) + '\n';
}

Scenario load_scenario(const std::string& name_or_path) {
  std::error_code unknown;
  if (std::ranges::contains(kBuiltInScenarios, name_or_path) ||
      !std::filesystem::exists(name_or_path, unknown))
    return built_in_scenario(name_or_path);
  InputFile file(name_or_path);
  std::string text;
  char block[1 << 16];
  while (const size_t count = file.read(block, sizeof block)) {
    text.append(block, count);
    require(text.size() <= kMostScenarioBytes, "{}: is over {} MiB", name_or_path, kMostScenarioBytes >> 20);
  }
  try {
    return parse_scenario(text);
  } catch (const Error& error) {
    fail("{}: {}", name_or_path, error.what());
  }
}

}  // namespace tailgrad
