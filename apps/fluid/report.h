#pragma once

#include "ode/fluid/model.h"

namespace tailgrad {

using Table = std::vector<std::vector<std::string>>;

// One HTML page: the sentences, the table, and for each replica a chart of the predicted p95 against its
// share when that moves away from `around`.
std::string fluid_report(std::span<const std::string> sentences, const Table& table,
                         const fluid::Model& model, const fluid::Setting& around);

}  // namespace tailgrad
