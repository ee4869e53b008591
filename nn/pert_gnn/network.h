#pragma once

#include <optional>

#include "nn/pert_gnn/batch.h"

namespace tailgrad::pert {

// From one kind of graph to each part's h_G (Eq. 4-6).
class GraphEncoder {
 public:
  GraphEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings);
  Tensor operator()(const Batch::Graphs& graphs, double dropout_rate) const;

 private:
  struct EdgeLayer {
    TransformerConv attention;
    Embedding edge_bias;
    LayerNorm norm;
  };

  Embedding operation_, service_;
  Index service_of_operation_;
  Linear features_;
  // One of these is empty.
  std::vector<SatLayer> sat_layers_;
  std::vector<EdgeLayer> edge_layers_;
};

// PERT-GNN (Eq. 3-9). Copies share their parameters.
class Network {
 public:
  Network(const Schema& schema, const Settings& settings, TensorOptions options);

  // [requests, quantiles], on the scale of the targets.
  Tensor operator()(const Batch& batch, double dropout_rate = 0) const;
  // The batch's part of the mean of Eq. 11 over the quantiles and a step's requests.
  Tensor loss(const Batch& batch, int64_t step_size, double dropout_rate) const;

  const Parameters& parameters() const { return parameters_; }

  // With parameters of its own. `schema` is this network's or extends it, and then the new operations,
  // services and APIs start as the unknown one.
  Network copy(const Schema& schema, const Settings& settings, TensorOptions options) const;

 private:
  Parameters parameters_;
  std::vector<GraphEncoder> encoders_;
  Embedding api_;
  Lstm history_;
  std::optional<Linear> shortcut_;  // From the history straight to the predictions.
  std::optional<Time2Vec> time_;
  Mlp head_;
  Tensor levels_;
};

}  // namespace tailgrad::pert
