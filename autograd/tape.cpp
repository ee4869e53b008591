#include "autograd/tape.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "autograd/op.h"

namespace tailgrad {

namespace {

// Clocks are reused but never freed, so that a tensor which outlived its tape can still find out.
class Clocks {
 public:
  static Clocks& all() {
    static auto* const clocks = new Clocks;
    return *clocks;
  }

  uint64_t* take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return &clocks_.emplace_back().time;
    uint64_t* clock = idle_.back();
    idle_.pop_back();
    return clock;
  }

  void give_back(uint64_t* clock) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(clock);
  }

 private:
  struct alignas(64) Clock {  // a cache line each, as threads move theirs on independently
    uint64_t time = 0;
  };

  std::mutex mutex_;
  std::deque<Clock> clocks_;
  std::vector<uint64_t*> idle_;
};

// Gradients die in about the order they are made, so a match is near the end or not worth the search.
constexpr size_t kSparesSearched = 16;

}  // namespace

Tape::Tape() : clock_(Clocks::all().take()), outer_(std::exchange(thread_state(), {this, true})) {}

Tape::Tape(ForShards /*tag*/) : clock_(Clocks::all().take()), for_shards_(true) {}

Tape::~Tape() {
  clear();
  Clocks::all().give_back(clock_);
  if (!for_shards_) thread_state() = outer_;
}

void Tape::clear() {
  for (const Step& step : steps_) step.destroy(step.rule);
  steps_.clear();
  uses_.clear();
  spare_gradients_.clear();
  for (Arena& arena : arenas_) arena.rewind({});
  ++*clock_;
}

Tensor Tape::make_result(const Shape& shape, TensorOptions options, bool requires_grad, void* data) {
  Tensor tensor;
  tensor.node_ = new (take(Device::cpu, sizeof(Node))) Node{shape, options, requires_grad};
  tensor.node_->data = data != nullptr ? data : take(options.device, tensor.node_->bytes());
  tensor.tape_clock_ = clock_;
  tensor.made_at_ = *clock_;
  return tensor;
}

void Tape::backward(const Tensor& loss) {
  require(loss.size() == 1, "backward: the shape {} is not a single value; sum it, or give a seed",
          loss.shape());
  const Node& node = start_backward(loss);
  fill_values(node, node.grad, 1);
  run_steps();
}

void Tape::backward(const Tensor& result, const Tensor& seed) {
  require(result.shape() == seed.shape(), "backward: shapes {} and {} differ", result.shape(), seed.shape());
  require(result.options() == seed.options(), "backward: the seed has another precision or device");
  // No step writes to a gradient that it is given, unless it takes the buffer over, so the seed can be lent.
  Node& node = start_backward(result);
  give_back_gradient(node, std::exchange(node.grad, seed.node().data));
  lent_gradient_ = node.grad;
  run_steps();
}

Node& Tape::start_backward(const Tensor& result) {
  Node& node = result.node();
  require(result.tape_clock_ == clock_ && node.requires_grad,
          "backward: this tape did not record the result from any parameter");
  for (const Use& use : uses_) {
    require(use.leaf->version == use.version,
            "backward: a tensor of shape {} changed after an op used it; clear() the tape after each update",
            use.leaf->shape);
  }
  // A pass that ended in an error may have left gradients behind.
  for (const Step& step : steps_) step.result->has_grad = false;
  lent_gradient_ = nullptr;
  node.grad = take_gradient(node);
  node.has_grad = true;
  return node;
}

void Tape::run_steps() {
  const NoGrad not_recording;
  for (size_t left = steps_.size(); left > 0; --left) {
    Node& result = *steps_[left - 1].result;
    if (!result.has_grad) continue;
    const bool handed_over = run_step(steps_[left - 1]);
    if (left > 1 && steps_[left - 2].result == &result) continue;  // the op has another rule
    if (!handed_over && result.grad != lent_gradient_) give_back_gradient(result, result.grad);
    result.has_grad = false;
  }
}

bool Tape::run_step(const Step& step) {
  claims_.clear();
  Backward pass(*this, *step.result);
  step.run(step.rule, pass);
  for (const Claim& claim : claims_) {
    if (claim.extra == nullptr) continue;
    add_values(*claim.node, claim.node->grad, claim.extra, true);
    give_back_gradient(*claim.node, claim.extra);
  }
  return pass.handed_over_;
}

Node& Tape::gradient_owner(const Tensor& tensor) {
  if (!shares_parameters_ || tensor.leaf_ == nullptr) return tensor.node();
  for (const auto& shadow : shadows_) {
    if (shadow->parameter == tensor.leaf_) return shadow->node;
  }
  Buffer storage = allocate(tensor.device(), tensor.node_->bytes());
  const Node node{.shape = tensor.shape(), .options = tensor.options(), .grad = storage.get()};
  return shadows_.emplace_back(std::make_unique<Shadow>(Shadow{tensor.leaf_, node, std::move(storage)}))
      ->node;
}

void* Tape::take_gradient(const Node& node) {
  for (size_t age = 1; age <= std::min(spare_gradients_.size(), kSparesSearched); ++age) {
    SpareGradient& spare = spare_gradients_[spare_gradients_.size() - age];
    if (spare.bytes != node.bytes() || spare.device != node.options.device) continue;
    void* block = std::exchange(spare, spare_gradients_.back()).block;
    spare_gradients_.pop_back();
    return block;
  }
  return take(node.options.device, node.bytes());
}

void Tape::give_back_gradient(const Node& like, void* block) {
  if (!checked_memory()) spare_gradients_.push_back({block, like.bytes(), like.options.device});
}

}  // namespace tailgrad
