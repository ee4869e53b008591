#pragma once

#include "autograd/tape.h"
#include "base/function_ref.h"

namespace tailgrad {

// Runs independent parts of a batch side by side, each whole on one thread with a tape of its own. A shard
// that fits in a core's cache is much faster than a batch whose every op is shared out. On the GPU, use one
// shard.
class ShardedTape {
 public:
  // Adds the gradient of the sum of the shards' losses to the parameters, and returns that sum. Threads'
  // parts are added in order, so the same thread count gives the same bits.
  Tensor backward(int shards, FunctionRef<Tensor(int shard)> loss_of);

  // Runs each shard without gradients. What `body` wants to keep, it copies out.
  void evaluate(int shards, FunctionRef<void(int shard)> body);

 private:
  void for_each_shard(int shards, bool recording, FunctionRef<void(Tape&, int)> body);

  std::vector<std::unique_ptr<Tape>> tapes_;
  std::vector<Tensor> losses_;
};

}  // namespace tailgrad
