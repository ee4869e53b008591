#include "autograd/sharded_tape.h"

#include <algorithm>

#include "base/threads.h"

namespace tailgrad {

void ShardedTape::for_each_shard(int shards, bool recording, FunctionRef<void(Tape&, int)> body) {
  const int workers = std::min(shards, thread_count());
  while (std::ssize(tapes_) < workers) tapes_.push_back(std::unique_ptr<Tape>(new Tape(Tape::ForShards{})));
  parallel_parts(workers, [&](int worker) {
    Tape& tape = *tapes_[worker];
    struct Restore {
      Tape::ThreadState outer;
      ~Restore() { Tape::thread_state() = outer; }
    };
    for (int shard = worker; shard < shards; shard += workers) {
      const Restore restore{std::exchange(Tape::thread_state(), {&tape, recording})};
      tape.clear();
      body(tape, shard);
    }
    tape.clear();
  });
}

Tensor ShardedTape::backward(int shards, FunctionRef<Tensor(int shard)> loss_of) {
  require(shards > 0, "backward: there must be at least one shard");
  for (const auto& tape : tapes_) {
    std::erase_if(tape->shadows_, [](const auto& shadow) { return !shadow->node.has_grad; });
    for (const auto& shadow : tape->shadows_) shadow->node.has_grad = false;
  }
  losses_.resize(shards);
  for_each_shard(shards, true, [&](Tape& tape, int shard) {
    // A lone shard can write to the parameters' own gradients.
    tape.shares_parameters_ = shards > 1;
    const Tensor loss = loss_of(shard);
    tape.backward(loss);
    losses_[shard] = loss.copy();
  });
  for (const auto& tape : tapes_) {
    for (const auto& shadow : tape->shadows_) {
      if (!shadow->node.has_grad) continue;
      Leaf& parameter = *shadow->parameter;
      add_values(parameter, parameter.grad, shadow->node.grad, std::exchange(parameter.has_grad, true));
    }
  }
  Tensor total = std::move(losses_[0]);
  for (int shard = 1; shard < shards; ++shard) {
    require(losses_[shard].options() == total.options(),
            "backward: the shards differ in precision or device");
    add_values(total.node(), total.node().data, losses_[shard].node().data, true);
  }
  return total;
}

void ShardedTape::evaluate(int shards, FunctionRef<void(int shard)> body) {
  for_each_shard(shards, false, [&](Tape& /*tape*/, int shard) { body(shard); });
}

}  // namespace tailgrad
