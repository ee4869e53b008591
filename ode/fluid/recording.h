#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "graph/read.h"

namespace tailgrad::fluid {

// Where requests spend time.
struct Place {
  std::string service, version, instance;
  // A client's wait for something that was not recorded. No processor is known to be busy.
  bool waits = false;

  auto operator<=>(const Place&) const = default;
};

struct Interval {
  int64_t start_us = 0;
  int64_t end_us = 0;

  int64_t length_us() const { return end_us - start_us; }
  double seconds() const { return static_cast<double>(length_us()) / 1e6; }
};

// One call to a place, with all the spans that it opened there.
struct Visit {
  int32_t place = 0;
  int32_t operation = 0;
  Interval own;   // By the place's clock.
  Interval call;  // By the caller's, if `has_client_span`.
  bool has_client_span = false;
  bool detached = false;
  std::vector<Visit> calls;
};

// Traces or access logs taken at one setting of the weights.
struct Recording {
  struct Request {
    Visit root;
    double weight = 1;  // How many requests it stands for.
  };

  std::string path;
  std::vector<Place> places;
  std::vector<std::string> operations;
  std::vector<Request> requests;  // By start.
  double seconds = 0;             // From the first start to the last, less any long pause.
};

inline constexpr size_t kFewestRequests = 30;
inline constexpr int kDeepestCall = 200;

double seconds_recorded(std::span<const Recording::Request> requests);
// Of their latencies, in seconds.
double percentile_of(std::span<const Recording::Request> requests, double level);

struct ReadSettings {
  std::string replica_attribute;
  double sample_rate = 0;  // In place of what the traces say.
};

// Requests at the edges that only some logs saw are left out. It fails, naming the path, where so much is
// missing that rates and shares would be wrong.
Recording read_recording(const std::string& path, const ReadSettings& settings = {},
                         const ReadListener& listener = {});

// A service's name without any version at its end.
std::string family_of(std::string_view service, std::string_view version = {});

}  // namespace tailgrad::fluid
