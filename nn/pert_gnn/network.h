#pragma once

#include <optional>

#include "nn/pert_gnn/paths.h"

namespace tailgrad::pert {

// From one kind of graph to each part's h_G (Eq. 4-6).
class GraphEncoder {
 public:
  GraphEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings);
  Tensor operator()(const Batch::Graphs& graphs, double dropout_rate) const;
  void list_tables(NameTables& tables);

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

// Time2Vec (Eq. 8), and a linear layer that weighs its terms.
class Rhythm {
 public:
  Rhythm(const Parameters& parameters, int64_t width);
  Tensor operator()(const Tensor& hours) const { return mix_(time2vec(hours, frequencies(), phases_)); }

  const Tensor& first_frequencies() const { return first_frequencies_; }
  // Of the sine that has the most weight.
  double strongest_period_hours() const;

 private:
  Tensor frequencies() const { return first_frequencies_ + detuning_ * kDetuningUnit; }

  // In radians an hour. A frequency itself would be no parameter for Adam: over days of data, one step of it
  // moves the last phases by radians, and weight decay pulls it to zero.
  static constexpr double kDetuningUnit = 0.01;
  Tensor first_frequencies_, detuning_, phases_;
  Linear mix_;
};

// PERT-GNN (Eq. 3-9). Copies share their parameters.
class Network {
 public:
  Network(const Schema& schema, const Settings& settings, TensorOptions options);

  // [requests, quantiles], on the scale of the targets.
  Tensor operator()(const Batch& batch, double dropout_rate = 0) const {
    return outputs(batch, dropout_rate).predictions;
  }
  // The batch's part of the mean of Eq. 11 over the quantiles and a step's requests, and the same of the DAG
  // encoder's.
  Tensor loss(const Batch& batch, int64_t step_size, double dropout_rate) const;

  // For a batch without history and with a request a part. The DAG encoder answers alone, on the scale of
  // log_target.
  Tensor from_metrics(const Batch& batch) const;

  const Parameters& parameters() const { return parameters_; }
  NameTables name_tables();
  const std::optional<PathEncoder>& paths() const { return paths_; }
  const std::optional<Rhythm>& rhythm() const { return time_; }

  // With parameters of its own. `schema` is this network's or extends it, and then the new operations,
  // services and APIs start as the unknown one.
  Network copy(const Schema& schema, const Settings& settings, TensorOptions options) const;

 private:
  struct Outputs {
    Tensor predictions, of_paths;
  };
  Outputs outputs(const Batch& batch, double dropout_rate) const;
  Tensor from_parts(const Tensor& parts, const Batch& batch) const;

  Parameters parameters_;
  std::vector<GraphEncoder> encoders_;
  std::optional<PathEncoder> paths_;  // In their place.
  std::optional<Linear> shift_;       // From the paths to the head.
  Tensor trust_;                      // The paths' share in each prediction, as a logit.
  Embedding api_;
  Lstm history_;
  // From the history and the context, past the LSTM to the head, and straight to the predictions.
  std::optional<Linear> direct_, shortcut_;
  std::optional<Rhythm> time_;
  Mlp head_;
  Tensor levels_;
};

}  // namespace tailgrad::pert
