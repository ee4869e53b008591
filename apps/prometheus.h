#pragma once

#include "nn/pert_gnn/evaluation.h"

namespace tailgrad {

// In Prometheus's text format, as a summary in seconds.
std::string as_prometheus(const pert::Outlook& outlook, std::span<const double> levels);

}  // namespace tailgrad
