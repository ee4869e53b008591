#pragma once

#include "autograd/sharded_tape.h"
#include "nn/pert_gnn/checkpoint.h"
#include "nn/pert_gnn/updater.h"

namespace tailgrad::pert {

// The requests of one update.
struct Step {
  std::vector<Shard> shards;  // This rank's.
  int64_t size = 0;           // Over all ranks.
  std::optional<Index> rows;  // See Updater::choose_rows().
};

// Steps through some requests of a dataset, epoch after epoch. Every draw depends only on the seed, the
// step's number and the group or request, and a rank that works alone reads nothing back from the device.
class Trainer {
 public:
  // Trains a copy of `model`, which then follows as a running mean of the copy's weights. `schema` has whole
  // mixtures. It and `data` must outlive the trainer.
  Trainer(const Network& model, const Dataset& data, Range range, const Schema& schema,
          const Settings& settings, const Ranks& ranks = Ranks::alone());

  // Shuffles the requests into steps, and returns their number.
  size_t start_epoch();
  // A step must be taken before the next is planned.
  Step plan(size_t step);

  // Adds the gradient of this rank's part of the step's loss to the parameters, and returns that part.
  Tensor backward(const Step& step);
  // The same, with the step's shards on the device already.
  Tensor backward(const Step& step, std::span<const Batch> uploaded);
  Batch upload(const Shard& shard) const { return {shard, data_, topologies_, schema_, settings_}; }
  // Sums the gradients over the ranks, clips them, applies them and forgets them.
  void update();
  // In this epoch.
  const Exchanges& exchanges() const { return exchanges_; }

  const Network& network() const { return network_; }

  // The tensors that training changes: the weights, their running mean and Adam's moments.
  NamedTensors state() const;
  // Takes a new trainer to where one stood after so many epochs.
  void resume(int epochs, const NamedTensors& saved_state);

 private:
  // Requests from `begin` up to `end` of a shuffled group.
  struct Share {
    int32_t group, begin, end;
  };

  Part part_of(const Share& share, uint64_t step_key) const;
  Tensor backward(size_t shards, FunctionRef<Tensor(int)> loss_of_shard);

  const Dataset& data_;
  const Schema& schema_;
  Settings settings_;
  const Ranks& ranks_;
  std::vector<Topology> topologies_;
  Network network_;
  Parameters mean_;
  Updater updater_;
  ShardedTape tape_;

  std::vector<Group> groups_;
  std::vector<std::vector<Share>> steps_;
  int64_t epoch_ = 0;
  int64_t updates_ = 0;
  size_t steps_left_ = 0;
  Exchanges exchanges_;
};

}  // namespace tailgrad::pert
