#include "ode/fluid/control/state.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"

namespace tailgrad::fluid {

// Visits are many, so they are arrays.
void to_json(nlohmann::json& json, const Visit& visit) {
  json = {visit.place,       visit.operation,       visit.own.start_us, visit.own.end_us, visit.call.start_us,
          visit.call.end_us, visit.has_client_span, visit.detached,     visit.calls};
}

void from_json(const nlohmann::json& json, Visit& visit, int depth = 0) {
  require(depth <= kDeepestCall, "its calls are nested too deep");
  visit = {json.at(0), json.at(1), {json.at(2), json.at(3)}, {json.at(4), json.at(5)},
           json.at(6), json.at(7)};
  for (const auto& call : json.at(8)) from_json(call, visit.calls.emplace_back(), depth + 1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, service, version, instance, waits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recording::Request, root, weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recording, path, places, operations, requests, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ControlState::Good, weights, level, percentile)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ControlState, steps, backends, servers, last_good, reach, windows)

namespace {

constexpr std::string_view kStateFormat = "tailgrad fluid control state";
constexpr int kStateVersion = 1;

bool is_sound(const Visit& visit, const Recording& recording) {
  const auto is_time = [](Interval time) {
    return time.start_us >= 0 && time.start_us <= time.end_us && time.end_us <= 2 * kMaxTimeUs;
  };
  return static_cast<size_t>(visit.place) < recording.places.size() &&
         static_cast<size_t>(visit.operation) < recording.operations.size() && is_time(visit.own) &&
         is_time(visit.call) &&
         std::ranges::all_of(visit.calls, [&](const Visit& call) { return is_sound(call, recording); });
}

ControlState state_in(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  require(json.at("format") == kStateFormat, "it has another format");
  require(json.at("version") == kStateVersion, "it has version {}, and this program reads version {}",
          json.at("version").get<int>(), kStateVersion);
  auto state = json.get<ControlState>();
  bool sound = state.reach > 0 && state.reach <= 1 && state.steps >= 0;
  for (const auto& [id, weight] : state.last_good.weights) sound = sound && weight > 0 && weight <= 256;
  for (const Recording& window : state.windows) {
    sound = sound && !window.requests.empty() && window.seconds > 0 &&
            std::ranges::all_of(window.requests, [&](const Recording::Request& request) {
              return request.weight > 0 && is_sound(request.root, window);
            });
  }
  require(sound, "it is damaged");
  return state;
}

}  // namespace

StateFile::StateFile(const std::filesystem::path& path) : path_(std::filesystem::weakly_canonical(path)) {
  require_writable(path_);
  // The state's own file is replaced at each step, so the lock is on one beside it.
  lock_ = locked(path_.string() + ".lock", "another controller");
}

ControlState StateFile::load(const std::vector<std::string>& backends) const {
  if (!std::filesystem::exists(path_)) return {.backends = backends};
  const std::string text = read_file(path_);
  ControlState state;
  try {
    state = state_in(text);
  } catch (const std::exception& error) {
    fail("{}: cannot be read as a controller's state ({:.200}): remove it or name another file",
         path_.string(), error.what());
  }
  require(state.backends == backends, "{}: is the state of {}: give each controller its own", path_.string(),
          fmt::format("{}", fmt::join(state.backends, ", ")));
  return state;
}

void StateFile::save(const ControlState& state) const {
  nlohmann::json json = state;
  json["format"] = kStateFormat;
  json["version"] = kStateVersion;
  write_file(path_, json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace tailgrad::fluid
