#pragma once

#include <filesystem>
#include <memory>

#include "ode/fluid/percentile.h"

namespace tailgrad::fluid {

// A setting that the application cannot serve, so that it has no steady state.
class Overload : public Error {
 public:
  using Error::Error;
};

struct Prediction {
  double in_system = 0;
  std::vector<double> queues;  // Mean populations.
  std::vector<double> utilisations;
  std::array<double, kLevels.size()> percentiles{};
  bool settled = true;  // Only the variant nn gives an answer without.
};

// A fitted model: all that a model file holds.
struct Model {
  Model(Network network, Variant variant, uint64_t seed, Device device, double gain = 0);

  const Network& network() const { return ude.network(); }
  Settings on_tape(const Setting& setting) const { return Settings::of({&setting, 1}, ude.space().device()); }

  // These two fail with Overload.
  SteadyState steady_state(const Setting& setting, const Settings& on_tape) const;
  // Each percentile takes a solve, so a caller may name the places in kLevels that it wants.
  Prediction predict(const Setting& setting, std::span<const size_t> levels = kAllLevels) const;

  // Eq. 5 with its correction, at the steady state x.
  Tensor percentile(const Settings& settings, const Tensor& x, double level) const;

  // A sentence for each way in which the setting lies outside those that were seen.
  std::vector<std::string> extrapolations(const Setting& setting) const;

  Parameters parameters;
  Ude ude;
  PercentileCorrection correction;
  Solver solver = Solver::automatic;  // Not in the file.
  std::vector<Setting> seen;
  double p95_error = 0;  // Relative, on recordings that were left out. Zero if none could be.
};

void save(const Model& model, const std::filesystem::path& path);
std::unique_ptr<Model> load(const std::filesystem::path& path, Device device);

}  // namespace tailgrad::fluid
