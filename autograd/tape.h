#pragma once

#include <array>
#include <new>
#include <utility>
#include <vector>

#include "autograd/tensor.h"
#include "kernels/arena.h"

namespace tailgrad {

class Backward;
class TapeDrawing;

// While a Tape lives, its thread's ops take their memory from it and leave their backward steps on it. With
// no tape, results own their memory and nothing is recorded. Tapes nest like the scopes that hold them.
//
//   Tape tape;
//   Tensor loss = mse(model(x), y);
//   tape.backward(loss);
//   optimizer.step();
//   tape.clear();
class Tape {
 public:
  Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // Adds the gradient of a single value to the parameters that it depends on. May be called more than once.
  void backward(const Tensor& loss);
  // The same for sum(result * seed), at any shape.
  void backward(const Tensor& result, const Tensor& seed);

  // Forgets every op and result, and keeps the memory for the next pass.
  void clear();

  // The number of recorded ops.
  size_t size() const { return steps_.size(); }

 private:
  friend class Op;
  friend class Backward;
  friend class NoGrad;
  friend class ShardedTape;
  friend class TapeDrawing;

  struct ThreadState {
    Tape* tape = nullptr;
    bool recording = true;
  };
  static ThreadState& thread_state() {
    thread_local constinit ThreadState state{nullptr, true};
    return state;
  }

  struct Step {
    Node* result;
    void* rule;
    void (*run)(void* rule, Backward& pass);
    void (*destroy)(void* rule);
  };
  struct Use {
    std::shared_ptr<Leaf> leaf;
    uint64_t version;
  };
  struct SpareGradient {
    void* block;
    size_t bytes;
    Device device;
  };
  // A gradient that a step has claimed. When it claims one twice, the second goes to `extra` and is added
  // later.
  struct Claim {
    Node* node;
    void* extra;
  };
  // A shard's own gradient of a parameter that other threads use too.
  struct Shadow {
    std::shared_ptr<Leaf> parameter;
    Node node;
    Buffer storage;
  };

  // A tape that is current only where a ShardedTape makes it so.
  struct ForShards {};
  explicit Tape(ForShards);

  Tensor make_result(const Shape& shape, TensorOptions options, bool requires_grad, void* data);
  void* take(Device device, size_t bytes) { return arenas_[static_cast<size_t>(device)].take(bytes); }

  template <class Rule>
  void record(Node* result, Rule rule) {
    steps_.push_back({result, new (take(Device::cpu, sizeof(Rule))) Rule(std::move(rule)),
                      [](void* stored, Backward& pass) { (*static_cast<Rule*>(stored))(pass); },
                      [](void* stored) { static_cast<Rule*>(stored)->~Rule(); }});
  }

  Node& start_backward(const Tensor& result);
  void run_steps();
  // Returns whether the step passed its gradient's memory on to an input.
  bool run_step(const Step& step);
  Node& gradient_owner(const Tensor& tensor);
  void* take_gradient(const Node& node);
  void give_back_gradient(const Node& like, void* block);

  std::array<Arena, 2> arenas_{Arena(Device::cpu), Arena(Device::cuda)};
  std::vector<Step> steps_;
  std::vector<Use> uses_;
  std::vector<SpareGradient> spare_gradients_;
  std::vector<Claim> claims_;
  std::vector<std::unique_ptr<Shadow>> shadows_;
  const void* lent_gradient_ = nullptr;  // the caller's seed
  TapeDrawing* drawing_ = nullptr;
  uint64_t* clock_;
  bool for_shards_ = false;
  bool shares_parameters_ = false;
  ThreadState outer_;
};

// While one lives, its thread's ops record nothing and their results need no gradient.
class NoGrad {
 public:
  NoGrad() : was_recording_(std::exchange(Tape::thread_state().recording, false)) {}
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad() { Tape::thread_state().recording = was_recording_; }

 private:
  bool was_recording_;
};

}  // namespace tailgrad
