#pragma once

#include "nn/pert_gnn/model.h"

namespace tailgrad::pert {

// The sums of gradients over several ranks.
struct Exchanges {
  int64_t steps = 0;
  int64_t bytes = 0;
  double seconds = 0;  // With the waits for slower ranks.
};

struct Epoch {
  double training_loss = 0;
  double validation_loss = 0;
  double seconds = 0;  // Validation included.
  Exchanges exchanges;
};

// How far a training had got at the end of an epoch, with all that it needs to go on from there.
struct Checkpoint {
  uint64_t fingerprint = 0;
  std::vector<Epoch> epochs;
  int best_epoch = 0;  // From 1.
  int refit_epochs = 0;
  NamedTensors best;     // The weights after the best epoch.
  NamedTensors trainer;  // See Trainer::state().

  int epochs_done() const { return static_cast<int>(epochs.size()) + refit_epochs; }
};

// A hash of all that decides a training.
uint64_t fingerprint_of(const Traces& traces, const Metrics& metrics, const Settings& settings);

// As for a model: written whole or not at all, and refused with the cause if it is damaged.
void save(const std::filesystem::path& path, const Checkpoint& checkpoint);
Checkpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace tailgrad::pert
