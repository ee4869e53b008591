#include "ode/fluid/deployment.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace tailgrad::fluid {
namespace {

using Names = std::set<std::string>;

std::string family_at(const Place& place) { return family_of(place.service, place.version); }

std::string version_name(const Place& place) {
  return place.version.empty() ? place.service : family_at(place) + '-' + place.version;
}

// Gives each place its station's name, and the name of its group if it has one.
class Naming {
 public:
  Naming(std::span<const Recording> recordings, const std::vector<std::vector<std::string>>& named_groups) {
    for (const Recording& recording : recordings) {
      for (const Place& place : recording.places) {
        if (place.waits) continue;
        versions_[family_at(place)].insert(version_name(place));
        if (place.instance.empty()) continue;
        instances_[family_at(place)].insert(place.instance);
        families_[place.instance].insert(family_at(place));
      }
    }
    for (const auto& group : named_groups) {
      require(group.size() > 1, "a balanced group needs two replicas or more, as in --replicas A,B");
      const std::string family = family_of(group[0]);
      const bool is_family =
          versions_.contains(family) && versions_[family] == Names(group.begin(), group.end());
      for (const std::string& name : group) {
        require(group_of_.emplace(name, is_family ? family : fmt::format("{}", fmt::join(group, "_"))).second,
                "--replicas names {} twice", name);
      }
    }
  }

  Deployment::Station station(const Place& place) {
    if (place.waits) return {"wait for " + place.service, "", "wait for " + place.service, kNone, 1, true};
    const std::string family = family_at(place);
    const std::string instance =
        families_[place.instance].size() > 1 ? family + '.' + place.instance : place.instance;
    for (const std::string& name : {instance, version_name(place), place.service}) {
      if (!name.empty()) known_.insert(name);
    }
    const auto replica = [&](const std::string& name, const std::string& group) {
      const std::string subset = name == place.service ? ""
                                 : name == instance    ? place.instance
                                                       : place.version;
      return Deployment::Station{
          .name = name, .family = family, .role = group, .host = place.service, .subset = subset};
    };
    for (const std::string& name : {instance, version_name(place), place.service}) {
      if (group_of_.contains(name)) return replica(name, group_of_[name]);
    }
    if (group_of_.empty() && versions_[family].size() > 1) return replica(version_name(place), family);
    if (group_of_.empty() && instances_[family].size() > 1 && !instance.empty())
      return replica(instance, family);
    return {place.service, family, place.service};
  }

  void require_all_found() const {
    for (const auto& [name, group] : group_of_) {
      if (known_.contains(name)) continue;
      fail("--replicas names {}, which is in no recording. They have {:.400}", name,
           fmt::format("{}", fmt::join(known_, ", ")));
    }
  }

 private:
  std::map<std::string, Names> versions_, instances_, families_;
  std::map<std::string, std::string> group_of_;
  Names known_;
};

// How often each station was visited, and how often it called each role. The station kNone is the outside.
struct CallCounts {
  void add(int32_t caller, const Visit& visit, std::span<const int32_t> station_of_place,
           const Deployment& deployment) {
    const int32_t station = station_of_place[visit.place];
    ++calls[{caller, deployment.stations[station].role}];
    ++visits[station];
    for (const Visit& call : visit.calls) add(station, call, station_of_place, deployment);
  }

  // A call that is usual here, and that `other` never shows although its caller is busy there.
  const std::pair<int32_t, std::string>* lacking_in(const CallCounts& other) const {
    for (const auto& [call, count] : calls) {
      const auto there = other.visits.find(call.first);
      const double share = count / visits.at(call.first);
      const bool expected =
          there != other.visits.end() && count >= 20 && share >= 0.1 && share * there->second >= 20;
      if (expected && !other.calls.contains(call)) return &call;
    }
    return nullptr;
  }

  Names entries() const {
    Names roles;
    for (const auto& [call, count] : calls) {
      if (call.first == kNone) roles.insert(call.second);
    }
    return roles;
  }

  std::map<int32_t, double> visits;
  std::map<std::pair<int32_t, std::string>, double> calls;
};

}  // namespace

Deployment::Deployment(std::span<const Recording> recordings,
                       const std::vector<std::vector<std::string>>& named_groups) {
  Naming naming(recordings, named_groups);
  std::map<std::string, Station> by_name;
  for (const Recording& recording : recordings) {
    std::map<std::string, Names> pods;
    for (const Place& place : recording.places) {
      const Station found = naming.station(place);
      Station& station = by_name.try_emplace(found.name, found).first->second;
      if (!place.instance.empty()) pods[station.name].insert(place.instance);
      station.pods = std::max(station.pods, static_cast<int>(pods[station.name].size()));
    }
  }
  naming.require_all_found();

  std::map<std::string, std::vector<Station*>> by_role;
  for (auto& [name, station] : by_name) by_role[station.role].push_back(&station);
  int32_t shares = 0;
  for (const auto& [role, replicas] : by_role) {
    if (replicas.size() < 2) continue;
    groups.push_back({role, shares, static_cast<int32_t>(replicas.size())});
    for (Station* replica : replicas) replica->share = shares++;
  }
  for (const auto& [name, station] : by_name) stations.push_back(station);
  for (const Recording& recording : recordings) {
    std::vector<int32_t>& numbers = station_of_place.emplace_back();
    for (const Place& place : recording.places) {
      numbers.push_back(static_cast<int32_t>(
          std::ranges::lower_bound(stations, naming.station(place).name, {}, &Station::name) -
          stations.begin()));
    }
  }
}

void require_one_application(std::span<const Recording> recordings, const Deployment& deployment) {
  std::vector<CallCounts> counts(recordings.size());
  for (size_t i = 0; i < recordings.size(); ++i) {
    counts[i].visits[kNone] = static_cast<double>(recordings[i].requests.size());
    for (const auto& request : recordings[i].requests)
      counts[i].add(kNone, request.root, deployment.station_of_place[i], deployment);
  }
  // The one to blame is the one that differs from the most others.
  size_t odd = 0;
  std::vector<size_t> others;
  for (size_t i = 0; i < counts.size(); ++i) {
    std::vector<size_t> differing;
    for (size_t j = 0; j < counts.size(); ++j) {
      if (counts[i].lacking_in(counts[j]) != nullptr || counts[j].lacking_in(counts[i]) != nullptr)
        differing.push_back(j);
    }
    if (differing.size() < others.size()) continue;
    odd = i;
    others = std::move(differing);
  }
  if (others.empty()) return;
  const size_t other = others[0];
  const auto* lacking = counts[other].lacking_in(counts[odd]);
  const auto& [caller, role] = lacking != nullptr ? *lacking : *counts[odd].lacking_in(counts[other]);
  const std::string difference =
      caller == kNone
          ? fmt::format("its requests enter at {}, and those of {} at {}",
                        fmt::join(counts[odd].entries(), ", "), recordings[other].path,
                        fmt::join(counts[other].entries(), ", "))
          : fmt::format("{} {} {} here, unlike in {}", deployment.stations[caller].name,
                        lacking != nullptr ? "never calls" : "calls", role, recordings[other].path);
  fail("{}: it is of another application, or a log is missing: {}", recordings[odd].path, difference);
}

}  // namespace tailgrad::fluid
