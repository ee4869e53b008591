#include "autograd/op.h"

#include <algorithm>

#include "autograd/tape_drawing.h"

namespace tailgrad {

void* Backward::claim(const Tensor& x, bool& accumulate) {
  if (!x.defined() || !x.requires_grad()) return nullptr;
  Node& node = tape_.gradient_owner(x);
  if (std::ranges::contains(tape_.claims_, &node, &Tape::Claim::node)) {
    return tape_.claims_.emplace_back(Tape::Claim{&node, tape_.take_gradient(node)}).extra;
  }
  tape_.claims_.push_back({&node, nullptr});
  if (x.leaf_ == nullptr && !node.has_grad) node.grad = tape_.take_gradient(node);
  accumulate = std::exchange(node.has_grad, true);
  return node.grad;
}

void Backward::pass_to(const Tensor& x) {
  Node& node = x.node();
  if (!node.requires_grad) return;
  if (x.leaf_ == nullptr && !node.has_grad && !handed_over_ && result_.grad != tape_.lent_gradient_) {
    node.grad = result_.grad;
    node.has_grad = handed_over_ = true;
    tape_.claims_.push_back({&node, nullptr});
    return;
  }
  bool accumulate = false;
  void* data = claim(x, accumulate);
  add_values(node, data, result_.grad, accumulate);
}

void Op::add_input(const Tensor& input) {
  if (!input.defined()) return;
  const Node& node = input.node();
  require(node.options == options_, "one input is {} on {} and another {} on {}", name(options_.dtype),
          name(options_.device), name(node.options.dtype), name(node.options.device));
  if (!recording_) return;
  if (input.leaf_ != nullptr) {
    tape_->uses_.push_back({input.leaf_, input.leaf_->version});
  } else {
    // That tape could be cleared before this one runs backward, and a gradient would end there unseen.
    require(input.tape_clock_ == tape_->clock_, "an input belongs to another tape; copy() it");
  }
  needs_gradient_ = needs_gradient_ || node.requires_grad;
  if (tape_->drawing_ != nullptr) tape_->drawing_->add_input(this, input);
}

void Op::require_device(Device device) const {
  require(device == options_.device, "the tensor is on {} but its graph or index is on {}",
          name(options_.device), name(device));
}

Tensor Op::result(const Shape& shape) const {
  if (tape_ == nullptr) return Tensor::uninitialised(shape, options_);
  return result_on_tape(shape, nullptr);
}

Tensor Op::result_on_tape(const Shape& shape, void* data) const {
  Tensor result = tape_->make_result(shape, options_, needs_gradient_, data);
  if (tape_->drawing_ != nullptr && recording_) tape_->drawing_->add_result(this, name_, result);
  return result;
}

Tensor Op::result_viewing(const Tensor& input, const Shape& shape) const {
  const Node& node = input.node();
  if (tape_ != nullptr && input.tape_clock_ == tape_->clock_) return result_on_tape(shape, node.data);
  Tensor copy = result(shape);
  copy_bytes(options_.device, copy.node_->data, options_.device, node.data, node.bytes());
  return copy;
}

void* Op::saved_bytes(size_t bytes) {
  if (tape_ != nullptr) return tape_->take(options_.device, bytes);
  return saved_without_tape_.emplace_back(allocate(options_.device, bytes)).get();
}

}  // namespace tailgrad
