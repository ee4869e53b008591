#pragma once

#include "autograd/sharded_tape.h"
#include "nn/pert_gnn/model.h"

namespace tailgrad::pert {

// With each group's whole mixtures, and nothing hidden.
std::vector<Part> whole_parts(const std::vector<Group>& groups, std::span<const Topology> topologies);

// Runs a model's network over a dataset, with nothing hidden and nothing drawn at random.
class Predictor {
 public:
  // The model must outlive the predictor. Its weights may change in between.
  explicit Predictor(const Model& model);

  // [range.size(), quantiles], on the scale of the targets. The ranks share the work, and each gets all.
  std::vector<float> outputs(const Dataset& data, Range range, const Ranks& ranks = Ranks::alone());

 private:
  const Model& model_;
  std::vector<Topology> topologies_;
  ShardedTape tape_;
};

}  // namespace tailgrad::pert
