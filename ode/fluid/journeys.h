#pragma once

#include <map>
#include <tuple>

#include "ode/fluid/deployment.h"

namespace tailgrad::fluid {

// Cuts each request into stays in classes, and counts its moves between them.
//
// A site is one call in the application's call tree. Its steps are the network on the way there, the stages
// of work before, between and after its own calls, and the network on the way back. Each step has a class
// for each replica. Of calls that overlap, a request follows the one that ends last; the others fork off.
class Journeys {
 public:
  static constexpr int32_t kWayThere = -1;
  static constexpr int32_t kWayBack = -2;

  struct Class {
    int32_t site, step, station;
    bool awaited;
    auto operator<=>(const Class&) const = default;
  };

  struct Stay {
    int32_t job_class;
    Interval time;
    double weight;
  };

  struct Move {
    enum class Kind : uint8_t { stays, calls, forks, returns };
    int32_t from;  // A class, or kNone.
    Kind kind;
    int32_t site, step;
    auto operator<=>(const Move&) const = default;
  };

  // Of one recording. Counts are weighted for sampling.
  struct Log {
    std::vector<Stay> stays;
    std::map<Move, double> moves;
    std::map<std::pair<int32_t, int32_t>, double> visits;  // By site and station.
    std::map<std::pair<int32_t, int32_t>, double> calls;   // By site and the caller's station.
  };

  Journeys(std::span<const Recording> recordings, const Deployment& deployment);

  std::string name_of(const Class& job_class) const;

  std::vector<Class> classes;
  std::vector<Log> logs;

 private:
  struct Site {
    int32_t parent, stage;
    std::string_view role, operation;
    bool has_delay, forked, awaited;
    auto operator<=>(const Site&) const = default;
  };
  struct Walk;

  const Deployment& deployment_;
  std::vector<Site> sites_;
  std::map<Site, int32_t> site_numbers_;
  std::map<Class, int32_t> class_numbers_;
};

}  // namespace tailgrad::fluid
