#pragma once

#include "autograd/sharded_tape.h"
#include "nn/optimizers.h"
#include "nn/pert_gnn/network.h"

namespace tailgrad::pert {

// The requests of one update.
struct Step {
  std::vector<Shard> shards;
  int64_t size = 0;
};

// Steps through some requests of a dataset, epoch after epoch. Every draw depends only on the seed, the
// step's number and the group or request, and nothing is read back from the device.
class Trainer {
 public:
  // Trains a copy of `model`, which then follows as a running mean of the copy's weights. `schema` has whole
  // mixtures. It and `data` must outlive the trainer.
  Trainer(const Network& model, const Dataset& data, Range range, const Schema& schema,
          const Settings& settings);

  // Shuffles the requests into steps, and returns their number.
  size_t start_epoch();
  Step plan(size_t step);

  // Adds the gradient of the step's loss to the parameters of network(), and returns the loss.
  Tensor backward(const Step& step);
  // The same, with the step's shards on the device already.
  Tensor backward(const Step& step, std::span<const Batch> uploaded);
  Batch upload(const Shard& shard) const { return {shard, data_, topologies_, schema_, settings_}; }
  // Clips the gradients, applies them and forgets them.
  void update();

  const Network& network() const { return network_; }

  // The tensors that training changes: the weights, their running mean and Adam's moments.
  NamedTensors state() const;
  // Takes a new trainer to where one stood after so many epochs.
  void resume(int epochs, const NamedTensors& saved_state);

 private:
  // Adam, and a running mean of where it has been.
  class AveragingAdam : public Adam {
   public:
    AveragingAdam(const Network& network, const Network& mean, const AdamSettings& settings);
    void add_to_mean(double weight);

   private:
    ParameterPack mean_;
  };

  // Requests from `begin` up to `end` of a shuffled group.
  struct Share {
    int32_t group, begin, end;
  };

  Part part_of(const Share& share, uint64_t step_key) const;
  Tensor backward(size_t shards, FunctionRef<Tensor(int)> loss_of_shard);

  const Dataset& data_;
  const Schema& schema_;
  Settings settings_;
  std::vector<Topology> topologies_;
  Network network_;
  Parameters mean_;
  AveragingAdam optimizer_;
  ShardedTape tape_;

  std::vector<Group> groups_;
  std::vector<std::vector<Share>> steps_;
  int64_t epoch_ = 0;
  int64_t updates_ = 0;
};

}  // namespace tailgrad::pert
