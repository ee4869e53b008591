#pragma once

#include "ode/fluid/fit.h"
#include "ode/fluid/optimize.h"

// HTML pages that open with a command's sentences and table, and go on to the paper's figures.
namespace tailgrad {

using Table = std::vector<std::vector<std::string>>;

// Figures 2 to 4.
std::string fit_report(const std::vector<std::string>& sentences, const Table& table,
                       const fluid::Extraction& extraction, const fluid::Fit& fit);

// Figures 4 and 5.
std::string optimum_report(const std::vector<std::string>& sentences, const Table& table,
                           const fluid::Model& model, const fluid::Goal& goal, const fluid::Optimum& optimum);

}  // namespace tailgrad
