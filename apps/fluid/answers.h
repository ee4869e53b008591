#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ode/fluid/model.h"

// What several fluid commands print.
namespace tailgrad {

// {replica: value}, for a value for each share.
nlohmann::ordered_json by_replica(const fluid::Network& network, std::span<const double> values);
nlohmann::ordered_json by_queue(const fluid::Network& network, std::span<const double> values);

// Such as p95.
std::string percentile_name(double level);

// Warns of the first few, and returns them all.
std::vector<std::string> warn_of_extrapolation(const fluid::Model& model, const fluid::Setting& setting);

}  // namespace tailgrad
