#pragma once

#include "graph/simulator/scenario.h"

namespace tailgrad {

// From JSON. An error names the path of the bad key, such as services[2].cores.
Scenario parse_scenario(std::string_view text);

// What parse_scenario reads, without the keys that have their defaults.
std::string format_scenario(const Scenario& scenario);

// A built-in scenario, or else the one in the file of that name.
Scenario load_scenario(const std::string& name_or_path);

}  // namespace tailgrad
