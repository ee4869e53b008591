#pragma once

#include "base/function_ref.h"
#include "nn/pert_gnn/checkpoint.h"
#include "nn/pert_gnn/evaluation.h"

namespace tailgrad::pert {

inline constexpr int64_t kFewestTraces = 10;

// 60/20/20 by start time.
struct Split {
  // Fails if there are too few.
  explicit Split(int64_t requests);

  Range training, validation, test;
};

struct Progress {
  bool refitting = false;
  int epoch = 0;    // From 1.
  double done = 0;  // The share of the most epochs that there may be.
};

struct Training {
  Model model;
  Evaluation validation, test;  // From before the refit.
  std::vector<Epoch> epochs;
  int best_epoch = 0;  // From 1. Its weights were scored.
  int refit_epochs = 0;
};

// Trains on the first part of the traces until the loss on the second stops falling, scores the third, and
// then, if settings.refit, goes on training on all three.
Training train(const Traces& traces, const Metrics& metrics, const Settings& settings,
               TensorOptions options = {});

// The same, going on from `checkpoint` and updating it after each epoch. `progress` is called after each
// step, and may save the checkpoint or throw. The ranks share each step, and all get the same result.
Training train(const Traces& traces, const Metrics& metrics, const Settings& settings, TensorOptions options,
               Checkpoint& checkpoint, FunctionRef<void(const Progress&)> progress,
               const Ranks& ranks = Ranks::alone());

// With first weights, and nothing in its memory.
Model untrained_model(const Schema& schema, const Settings& settings, TensorOptions options);

}  // namespace tailgrad::pert
