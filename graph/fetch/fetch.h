#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "graph/fetch/server.h"

namespace tailgrad {

struct FetchPlan {
  std::filesystem::path folder;
  int64_t start_us = 0;
  int64_t end_us = 0;
  // The range as it was asked for, such as "1h to now". An unfinished fetch of the same range keeps its
  // times.
  std::string range;

  std::optional<Server> jaeger;
  std::vector<std::string> services;  // Empty for all but Jaeger's own.
  int limit = 500;                    // Traces in one reply.

  std::optional<Server> prometheus;
  std::vector<std::pair<std::string, std::string>> queries;  // By name. Empty for the usual CPU and memory.
  int64_t step_us = 15'000'000;

  Server::Warn warn;
  std::function<void(double done)> progress;
};

struct Fetched {
  int64_t start_us = 0;
  int64_t end_us = 0;
  int64_t traces = 0;
  int64_t samples = 0;
  bool resumed = false;
};

// Fills the folders `traces` and `metrics`. They are hidden until both are complete, and until then another
// call goes on from the last reply that was saved.
Fetched fetch(FetchPlan& plan);

}  // namespace tailgrad
