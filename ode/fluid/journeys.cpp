#include "ode/fluid/journeys.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ode/fluid/numbered.h"

namespace tailgrad::fluid {
namespace {

constexpr int32_t kLastStage = 12;  // Later stages share its class, which so becomes a loop.
constexpr double kRareOperation = 0.02;
constexpr int64_t kClockErrorUs = 2000;
constexpr size_t kMostClasses = 5000;

using OperationShares = std::map<std::pair<std::string_view, std::string_view>, double>;

struct Call {
  const Visit* visit;
  Interval time;  // Inside the caller's.
  bool awaited;
};

// In order of sending, with the critical path marked.
std::vector<Call> calls_of(const Visit& visit) {
  std::vector<Call> calls;
  for (const Visit& call : visit.calls) {
    const int64_t length = std::min(call.call.length_us(), visit.own.length_us());
    const int64_t start = std::clamp(call.call.start_us, visit.own.start_us, visit.own.end_us - length);
    const bool outlasts = call.call.length_us() > 2 * length + kClockErrorUs;
    calls.push_back({&call, {start, start + length}, !call.detached && !outlasts});
  }
  std::ranges::stable_sort(calls, std::greater{},
                           [](const Call& call) { return std::pair(call.time.end_us, call.time.start_us); });
  const Call* next = nullptr;
  for (Call& call : calls) {
    if (call.awaited && next != nullptr) {
      const int64_t shorter = std::min(call.time.length_us(), next->time.length_us());
      call.awaited = call.time.end_us - next->time.start_us <= std::min(kClockErrorUs, shorter / 4);
    }
    if (call.awaited) next = &call;
  }
  // A call beside the path forks before the awaited call that it overlaps.
  std::ranges::reverse(calls);
  std::ranges::stable_sort(
      calls, {}, [](const Call& call) { return call.awaited ? call.time.end_us : call.time.start_us; });
  return calls;
}

}  // namespace

struct Journeys::Walk {
  const Deployment::Station& station_of(const Visit& visit) const {
    return journeys.deployment_.stations[station_of_place[visit.place]];
  }

  void count_operations(const Visit& visit, OperationShares& counts,
                        std::map<std::string_view, double>& totals) const {
    ++counts[{station_of(visit).role, recording.operations[visit.operation]}];
    ++totals[station_of(visit).role];
    for (const Visit& call : visit.calls) count_operations(call, counts, totals);
  }

  int32_t site_of(const Visit& visit, int32_t parent, int32_t stage, bool forked) {
    const bool awaited = !forked && (parent == kNone || journeys.sites_[parent].awaited);
    const std::string_view role = station_of(visit).role;
    const std::string_view operation = recording.operations[visit.operation];
    const bool rare = shares.at({role, operation}) < kRareOperation;
    return number_of(
        {parent, stage, role, rare ? "other" : operation, visit.has_client_span, forked, awaited},
        journeys.site_numbers_, journeys.sites_);
  }

  // Follows a visit from the class `last`, and returns the class in which it ends.
  int32_t follow(const Visit& visit, int32_t site, int32_t last, Move::Kind kind) {
    const int32_t station = station_of_place[visit.place];
    const bool awaited = journeys.sites_[site].awaited;
    const auto enter = [&](int32_t step) {
      log.moves[{last, std::exchange(kind, Move::Kind::stays), site, step}] += weight;
      last = number_of({site, step, station, awaited}, journeys.class_numbers_, journeys.classes);
    };
    const auto stay = [&](int64_t start_us, int64_t end_us) {
      log.stays.push_back({last, {start_us, std::max(start_us, end_us)}, weight});
    };
    log.visits[{site, station}] += weight;

    // Two clocks cannot tell how the round trip is split, so it is halved.
    const int64_t delay_us = std::max<int64_t>(visit.call.length_us() - visit.own.length_us(), 0) / 2;
    if (visit.has_client_span) {
      enter(kWayThere);
      stay(0, delay_us);
    }
    int32_t stage = 0;
    int64_t since_us = visit.own.start_us;
    enter(stage);
    for (const Call& call : calls_of(visit)) {
      const int32_t callee = site_of(*call.visit, site, stage, !call.awaited);
      if (!call.awaited) {
        follow(*call.visit, callee, last, Move::Kind::forks);
        continue;
      }
      stay(since_us, call.time.start_us);
      log.calls[{callee, station}] += weight;
      last = follow(*call.visit, callee, last, Move::Kind::calls);
      since_us = call.time.end_us;
      kind = Move::Kind::returns;
      enter(stage = std::min(stage + 1, kLastStage));
    }
    stay(since_us, visit.own.end_us);
    if (visit.has_client_span) {
      enter(kWayBack);
      stay(0, delay_us);
    }
    return last;
  }

  Journeys& journeys;
  const Recording& recording;
  std::span<const int32_t> station_of_place;
  const OperationShares& shares;
  Log& log;
  double weight = 1;
};

Journeys::Journeys(std::span<const Recording> recordings, const Deployment& deployment)
    : logs(recordings.size()), deployment_(deployment) {
  OperationShares shares;
  std::map<std::string_view, double> totals;
  std::vector<Walk> walks;
  for (size_t i = 0; i < recordings.size(); ++i) {
    walks.push_back({*this, recordings[i], deployment.station_of_place[i], shares, logs[i]});
    for (const auto& request : recordings[i].requests)
      walks.back().count_operations(request.root, shares, totals);
  }
  for (auto& [operation, share] : shares) share /= totals[operation.first];

  for (Walk& walk : walks) {
    for (const auto& [root, weight] : walk.recording.requests) {
      walk.weight = weight;
      walk.follow(root, walk.site_of(root, kNone, 0, false), kNone, Move::Kind::calls);
      require(classes.size() <= kMostClasses,
              "{}: its requests take so many paths that the model would have over {} classes",
              walk.recording.path, kMostClasses);
    }
  }
}

std::string Journeys::name_of(const Class& job_class) const {
  const std::string& station = deployment_.stations[job_class.station].name;
  if (job_class.step < 0) return (job_class.step == kWayThere ? "delay to " : "delay from ") + station;
  return fmt::format("{} {} stage {}", station, sites_[job_class.site].operation, job_class.step + 1);
}

}  // namespace tailgrad::fluid
