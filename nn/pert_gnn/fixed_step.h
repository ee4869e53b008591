#pragma once

#include "nn/pert_gnn/trainer.h"
#include "nn/pert_gnn/training.h"

namespace tailgrad::pert {

// The first step that train() would take, to be taken again and again by tests and benchmarks. The same
// inputs give the same weights and the same requests on every device and with any number of threads.
class FixedStep {
 public:
  FixedStep(const Traces& traces, const Metrics& metrics, const Settings& settings,
            TensorOptions options = {});

  // Both add the gradient of the loss to parameters() and return the loss. The first assembles the batch
  // from its indices, as training does. The second uses the one that is on the device, and uploads nothing.
  Tensor backward() { return trainer_.backward(step_); }
  Tensor backward_uploaded() { return trainer_.backward(uploaded_); }
  // The optimizer's part, after which the gradients are forgotten.
  void update() { trainer_.update(); }

  const Parameters& parameters() const { return trainer_.network().parameters(); }
  const Step& step() const { return step_; }

  // Writes `model` and `step.safetensors`, which has the step as one batch with its predictions, its loss and
  // its gradients, for another implementation to repeat. Only for a step that has not been taken.
  void save_case(const std::filesystem::path& folder);

 private:
  Schema schema_;
  Timeline timeline_;
  Dataset data_;
  Model model_;
  Trainer trainer_;
  Step step_;
  std::vector<std::pair<Batch, Targets>> uploaded_;
};

}  // namespace tailgrad::pert
