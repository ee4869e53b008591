#pragma once

#include "nn/pert_gnn/trainer.h"
#include "nn/pert_gnn/training.h"

namespace tailgrad::pert {

// A Batch as named arrays.
struct PlainBatch {
  NamedTensors values;
  std::map<std::string, std::vector<int32_t>> ids;
};

// The first step that train() would take, to be taken again and again by tests and benchmarks. The same
// inputs give the same weights and the same requests on every device and with any number of threads.
class FixedStep {
 public:
  FixedStep(const Traces& traces, const Metrics& metrics, const Settings& settings,
            TensorOptions options = {});

  // Both add the gradient of the loss to parameters() and return the loss. The first assembles the batch
  // from its indices, as training does. The second uses the one that is on the device, and uploads nothing.
  Tensor backward() { return trainer_.backward(step_); }
  Tensor backward_uploaded() { return trainer_.backward(step_, uploaded_); }
  // The optimizer's part, after which the gradients are forgotten.
  void update() { trainer_.update(); }

  const Parameters& parameters() const { return trainer_.network().parameters(); }
  // With the first weights until update() is called.
  const Model& model() const { return model_; }

  // The step as one batch, for another implementation to repeat, and what the network predicts for it. With
  // `by_request`, each request has a copy of its group's graphs to itself.
  PlainBatch plain_batch(bool by_request = false) const;
  Tensor predictions() const;

 private:
  Schema schema_;
  Dataset data_;
  Model model_;
  Trainer trainer_;
  Step step_;
  std::vector<Batch> uploaded_;
};

}  // namespace tailgrad::pert
