#pragma once

#include "nn/pert_gnn/checkpoint.h"
#include "nn/pert_gnn/evaluation.h"

namespace tailgrad {

// An HTML page about an evaluation on these traces, and about the training if there are epochs.
std::string latency_report(const pert::Model& model, const Traces& traces, const Metrics& metrics,
                           const pert::Evaluation& evaluation, std::span<const pert::Epoch> epochs = {});

}  // namespace tailgrad
