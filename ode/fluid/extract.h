#pragma once

#include <map>
#include <optional>

#include "ode/fluid/measurement.h"
#include "ode/fluid/recording.h"

namespace tailgrad::fluid {

struct ExtractSettings {
  std::optional<size_t> base;  // By default the latest recording.
  std::vector<std::vector<std::string>> groups;
  // Of one pod, by replica or service, and under "" for all others. The rest are estimated.
  std::map<std::string, double> processors;
  int phases = 3;
};

// Section 3.1. What the base recording saw too seldom, such as a replica without traffic, comes from all.
Extraction extract(std::span<const Recording> recordings, const ExtractSettings& settings = {});

}  // namespace tailgrad::fluid
