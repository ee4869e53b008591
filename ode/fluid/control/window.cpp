#include "ode/fluid/control/window.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/times.h"
#include "ode/fluid/network.h"
#include "ode/fluid/numbered.h"

namespace tailgrad::fluid {
namespace {

constexpr int64_t kClockSlackUs = 5 * kMicrosPerSecond;
constexpr double kFewestInTail = 5;  // Requests that are slower than the percentile.
constexpr size_t kMostRequestsKept = 20'000;
constexpr double kLeastLogged = 0.7;
constexpr double kMostFailed = 0.05;
constexpr double kFewCounts = 5;
constexpr double kShareTolerance = 0.05;

// In HAProxy's log a server is an instance of its backend. In traces it is a pod, a version or a service.
int32_t server_at(const Place& place, std::span<const Server> servers) {
  const auto has_name = [&](const Server& server) {
    const bool is_other_backend =
        std::ranges::contains(servers, place.service, &Server::backend) && place.service != server.backend;
    return !place.waits && !is_other_backend &&
           (server.name == place.instance || server.name == place.service ||
            server.name == family_of(place.service, place.version) + '-' + place.version);
  };
  const auto found = std::ranges::find_if(servers, has_name);
  return found == servers.end() ? kNone : static_cast<int32_t>(found - servers.begin());
}

void for_each_visit(auto& visit, const auto& body) {
  body(visit);
  for (auto& call : visit.calls) for_each_visit(call, body);
}

void require_fresh(std::span<const Recording::Request> requests, Interval time) {
  const auto end_of = [](const Recording::Request& request) { return request.root.own.end_us; };
  const int64_t newest_us = end_of(*std::ranges::max_element(requests, {}, end_of));
  require(
      newest_us >= time.start_us + time.length_us() / 2 && newest_us <= time.end_us + kClockSlackUs,
      "the newest request ended at {}, and it is now {}: the logs are stale, or their clock or zone (TZ) is "
      "another",
      format_time(newest_us), format_time(time.end_us));
}

// Compares the logs with HAProxy's own counts.
void check_servers(std::span<const double> logged, std::span<const double> lines, const Watch& watch,
                   Window& window) {
  const std::vector<double> shares = shares_of(watch.after);
  for (size_t i = 0; i < logged.size(); ++i) {
    const Server& server = watch.after[i];
    const auto finished = static_cast<double>(server.chosen - watch.before[i].chosen - server.unfinished);
    const auto failed = static_cast<double>(server.failed - watch.before[i].failed);
    const double scaled = logged[i] * watch.time.seconds() / window.recording.seconds;
    const double noise = 3 * scaled / std::sqrt(std::max(lines[i], 1.0)) + kFewCounts;
    require(scaled + noise >= kLeastLogged * finished,
            "{} finished {} requests, and the logs show {:.0f}: a log is missing, or needs --sample-rate",
            server.id(), finished, logged[i]);
    if (failed >= kFewCounts && failed > kMostFailed * finished)
      window.failures = fmt::format("{} failed {} requests", server.id(), failed);

    double all_logged = 0;
    double all_lines = 0;
    for (size_t j = 0; j < logged.size(); ++j) {
      if (watch.after[j].backend != server.backend) continue;
      all_logged += logged[j];
      all_lines += lines[j];
    }
    const double share = lines[i] > 0 ? logged[i] / all_logged : 0;
    if (lines[i] == 0 || std::abs(share - shares[i]) >
                             kShareTolerance + 4 * std::sqrt(shares[i] * (1 - shares[i]) / all_lines)) {
      window.mismatch = fmt::format("{} has {:.0f}% of the weight, but {:.0f}% of the logged requests",
                                    server.id(), 100 * shares[i], 100 * share);
    }
  }
}

// Keeps only the places and operations that are still in use.
void renumber(Recording& recording) {
  const std::vector<Place> places = std::exchange(recording.places, {});
  const std::vector<std::string> operations = std::exchange(recording.operations, {});
  std::map<Place, int32_t> place_numbers;
  std::map<std::string, int32_t> operation_numbers;
  for (Recording::Request& request : recording.requests) {
    for_each_visit(request.root, [&](Visit& visit) {
      visit.place = number_of(places[visit.place], place_numbers, recording.places);
      visit.operation = number_of(operations[visit.operation], operation_numbers, recording.operations);
    });
  }
}

}  // namespace

std::vector<double> shares_of(std::span<const Server> servers) {
  std::map<std::string, double> totals;
  for (const Server& server : servers) totals[server.backend] += server.weight;
  std::vector<double> shares;
  for (const Server& server : servers) shares.push_back(server.weight / totals[server.backend]);
  return shares;
}

Window window_of(Recording logged, const Watch& watch, double level) {
  Window window{std::move(logged)};
  Recording& recording = window.recording;
  std::vector<int32_t> server_of_place;
  for (Place& place : recording.places) {
    const int32_t server = server_of_place.emplace_back(server_at(place, watch.after));
    if (server != kNone) place = {.service = watch.after[server].id(), .instance = place.instance};
  }
  auto& requests = recording.requests;
  std::erase_if(requests, [&](const Recording::Request& request) {
    bool passes = false;
    for_each_visit(request.root,
                   [&](const Visit& visit) { passes |= server_of_place[visit.place] != kNone; });
    return !passes;
  });
  require(!requests.empty(), "no new request names a server such as {}", watch.after[0].id());
  require_fresh(requests, watch.time);

  // Those that began earlier count for the percentile, which would otherwise miss the slowest.
  std::erase_if(requests, [&](const auto& request) { return request.root.own.end_us < watch.time.start_us; });
  window.requests = std::ssize(requests);
  window.percentile = percentile_of(requests, level);
  std::vector<double> visits(watch.after.size()), lines(watch.after.size());
  for (const Recording::Request& request : requests) {
    for_each_visit(request.root, [&](const Visit& visit) {
      if (server_of_place[visit.place] == kNone) return;
      visits[server_of_place[visit.place]] += request.weight;
      ++lines[server_of_place[visit.place]];
    });
  }
  std::erase_if(requests,
                [&](const auto& request) { return request.root.own.start_us < watch.time.start_us; });
  const double needed = std::max<double>(std::round(kFewestInTail / (1 - level)), kFewestRequests);
  require(static_cast<double>(requests.size()) >= needed,
          "{} new requests are too few, as the percentile needs {}: lengthen --interval", requests.size(),
          needed);
  recording.seconds = seconds_recorded(requests);
  check_servers(visits, lines, watch, window);

  if (requests.size() > kMostRequestsKept) requests.resize(kMostRequestsKept);
  recording.seconds = seconds_recorded(requests);
  renumber(recording);
  return window;
}

}  // namespace tailgrad::fluid
