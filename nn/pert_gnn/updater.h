#pragma once

#include <deque>

#include "nn/optimizers.h"
#include "nn/pert_gnn/network.h"

namespace tailgrad::pert {

// Takes a network's gradients to its next weights, and keeps a running mean of where those have been.
//
// With more than settings.dense_rows operations, a step works on a copy of the rows that it uses. The rest of
// those tables gets its weight decay, and joins the mean, only in catch_up().
class Updater {
 public:
  // `mean` starts with the weights of `network`.
  Updater(const Network& network, Network mean, const Schema& schema, const Settings& settings,
          const AdamSettings& adam);
  Updater(const Updater&) = delete;
  Updater& operator=(const Updater&) = delete;

  bool works_by_rows() const { return !tables_.empty(); }
  // Only if it does: the step will use the graphs of these parts. Returns each operation's row in network().
  Index choose_rows(std::span<const Part> parts, std::span<const Topology> topologies);
  // With which to compute the step's loss.
  const Network& network() const { return stepping_; }

  // Returns their size in bytes.
  size_t sum_gradients(const Ranks& ranks) const { return Optimizer::sum_gradients(optimizers_, ranks); }
  // Clips the gradients, applies them and forgets them. The new weights get this share of the mean.
  void step(double share);
  void catch_up();

  // Adam's moments.
  NamedTensors state() const;

 private:
  // Adam, and a running mean of where it has been.
  class AveragingAdam : public Adam {
   public:
    AveragingAdam(std::span<const Tensor> weights, std::span<const Tensor> mean, const AdamSettings& settings)
        : Adam(weights, settings), mean_(mean) {}
    void add_to_mean(double share);

   private:
    ParameterPack mean_;
  };

  struct Table {
    Table(Tensor* in_network, Tensor mean, bool by_service, const AdamSettings& settings)
        : in_network(in_network),
          weights(*in_network),
          mean(std::move(mean)),
          by_service(by_service),
          adam(weights, settings) {}

    Tensor* in_network;
    Tensor weights, mean;
    bool by_service;
    RowAdam adam;
  };

  const Schema& schema_;
  Network stepping_;
  std::vector<int32_t> service_rows_;
  std::deque<Table> tables_;
  std::optional<AveragingAdam> adam_;  // Of all other parameters.
  std::vector<const Optimizer*> optimizers_;
  // What is left of the tables' weights, and of their old mean, after the steps since catch_up().
  double undecayed_ = 1;
  double unaveraged_ = 1;
};

}  // namespace tailgrad::pert
