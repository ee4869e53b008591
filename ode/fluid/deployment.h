#pragma once

#include <map>

#include "ode/fluid/network.h"
#include "ode/fluid/recording.h"

namespace tailgrad::fluid {

// Which places pool their processors as one station, and which stations share a load balancer.
struct Deployment {
  struct Station {
    std::string name;
    std::string family;  // The service, without its version.
    std::string role;    // What a caller asks for: the station's group, or itself.
    int32_t share = kNone;
    int pods = 1;
    bool waits = false;
    std::string host, subset;
  };

  // By default the versions of one service form a group, or its instances if it has one version.
  // `named_groups` replaces that.
  Deployment(std::span<const Recording> recordings,
             const std::vector<std::vector<std::string>>& named_groups);

  std::vector<Station> stations;  // By name.
  std::vector<Group> groups;
  std::vector<std::vector<int32_t>> station_of_place;  // By recording.
};

// Fails if a recording lacks a part of the application that the others have, or has another.
void require_one_application(std::span<const Recording> recordings, const Deployment& deployment);

}  // namespace tailgrad::fluid
