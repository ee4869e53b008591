#pragma once

#include "ode/fluid/control/haproxy.h"
#include "ode/fluid/recording.h"

namespace tailgrad::fluid {

// A time in which the weights stood still, with the servers as they were at its two ends.
struct Watch {
  Interval time;
  std::vector<Server> before, after;
};

// What the requests through the servers did in that time.
struct Window {
  Recording recording;  // A server's place has its id for a service.
  int64_t requests = 0;
  double percentile = 0;
  std::string failures;  // Says which server fails its requests, if one does.
  std::string mismatch;  // Says which server's traffic does not follow its weight, if one's does not.
};

// Takes the watched requests out of `logged`. It fails, saying why, if they are stale, too few or incomplete.
Window window_of(Recording logged, const Watch& watch, double level);

// Each server's part of its backend's weights.
std::vector<double> shares_of(std::span<const Server> servers);

}  // namespace tailgrad::fluid
