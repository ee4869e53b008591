#pragma once

#include <array>

#include "ode/fluid/network.h"

namespace tailgrad::fluid {

// The percentiles that are measured, and so corrected.
inline constexpr std::array kLevels{0.5, 0.9, 0.95, 0.99};
inline constexpr size_t kP95 = 2;
inline constexpr std::array<size_t, kLevels.size()> kAllLevels{0, 1, 2, 3};

// Means over one recording.
struct Measurement {
  std::string path;
  int64_t requests = 0;  // That were recorded whole.
  Setting setting;
  double in_system = 0;
  std::vector<double> classes, queues;  // Populations.
  std::array<double, kLevels.size()> percentiles{};
};

// The base model, and all recordings in its terms.
struct Extraction {
  Network network;
  std::vector<Measurement> measurements;
  size_t base = 0;
  std::vector<int32_t> estimated_queues;  // Whose processors were not given.
};

}  // namespace tailgrad::fluid
