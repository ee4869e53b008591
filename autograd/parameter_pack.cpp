#include "autograd/parameter_pack.h"

#include <algorithm>
#include <utility>

namespace tailgrad {

namespace {

int64_t aligned_size(const Tensor& parameter) { return (parameter.size() + 15) / 16 * 16; }

}  // namespace

ParameterPack::ParameterPack(std::span<const Tensor> parameters) {
  require(!parameters.empty(), "there are no parameters to train");
  const TensorOptions options = parameters[0].options();
  int64_t size = 0;
  for (const Tensor& parameter : parameters) {
    require(parameter.options() == options, "parameters that train together need one precision and device");
    // Tied weights are listed once for each use.
    if (std::ranges::contains(parameters_, &parameter.parameter(), &Tensor::node_)) continue;
    parameters_.push_back(parameter);
    size += aligned_size(parameter);
  }
  all_ = Tensor::zeros({size}, options).as_parameter();
  const Leaf& all = *all_.leaf_;
  fill_values(all, all.grad, 0);

  size_t offset = 0;
  for (const Tensor& parameter : parameters_) {
    Leaf& leaf = *parameter.leaf_;
    void* data = all.data_storage.get() + offset;
    void* grad = all.grad_storage.get() + offset;
    add_values(leaf, data, std::exchange(leaf.data, data), false);
    if (leaf.has_grad) add_values(leaf, grad, leaf.grad, false);
    leaf.grad = grad;
    leaf.data_storage = all.data_storage;
    leaf.grad_storage = all.grad_storage;
    ++leaf.version;
    offset += aligned_size(parameter) * size_of(options.dtype);
  }
}

Leaf& ParameterPack::member(const Tensor& parameter) const {
  require(parameter.leaf_->data_storage == all_.leaf_->data_storage,
          "a newer optimizer has taken over this one's parameters");
  return *parameter.leaf_;
}

void ParameterPack::mark_changed() const {
  for (const Tensor& parameter : parameters_) ++member(parameter).version;
}

void ParameterPack::complete_gradients() const {
  for (const Tensor& parameter : parameters_) {
    Leaf& leaf = member(parameter);
    if (!std::exchange(leaf.has_grad, true)) fill_values(leaf, leaf.grad, 0);
  }
}

void ParameterPack::zero_grad() const {
  for (const Tensor& parameter : parameters_) parameter.zero_grad();
}

}  // namespace tailgrad
