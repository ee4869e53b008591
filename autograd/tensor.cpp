#include "autograd/tensor.h"

#include <algorithm>

namespace tailgrad {

namespace {

template <Real From>
Tensor from_host(std::span<const From> values, const Shape& shape, TensorOptions options) {
  require(std::ssize(values) == shape.size(), "{} values do not fill the shape {}", values.size(), shape);
  Tensor tensor = Tensor::uninitialised(shape, options);
  with_type(options.dtype, [&]<class T>(T) {
    const auto upload = [&](std::span<const T> typed) {
      copy_bytes(options.device, tensor.mutable_data<T>(), Device::cpu, typed.data(), typed.size_bytes());
    };
    if constexpr (std::is_same_v<T, From>) {
      upload(values);
    } else {
      upload(std::vector<T>(values.begin(), values.end()));
    }
  });
  return tensor;
}

template <class Draw>
Tensor drawn(const Shape& shape, TensorOptions options, Draw draw) {
  std::vector<double> values(shape.size());
  std::ranges::generate(values, draw);
  return Tensor::from(values, shape, options);
}

}  // namespace

void fill_values(const Node& like, void* to, double value) {
  with_type(like.options.dtype, [&]<class T>(T) {
    run(like.options.device, Map<T>{Formula::copy,
                                    flat(like.shape.size()),
                                    {static_cast<T*>(to)},
                                    {.constant = static_cast<T>(value)}});
  });
}

void add_values(const Node& like, void* to, const void* from, bool accumulate) {
  with_type(like.options.dtype, [&]<class T>(T) {
    run(like.options.device, Map<T>{Formula::copy,
                                    flat(like.shape.size()),
                                    {static_cast<T*>(to), accumulate},
                                    {static_cast<const T*>(from)}});
  });
}

Tensor Tensor::uninitialised(const Shape& shape, TensorOptions options) {
  Tensor tensor;
  tensor.leaf_ = std::make_shared<Leaf>(Leaf{{shape, options}});
  tensor.leaf_->data_storage = allocate(options.device, tensor.leaf_->bytes());
  tensor.leaf_->data = tensor.leaf_->data_storage.get();
  tensor.node_ = tensor.leaf_.get();
  return tensor;
}

Tensor Tensor::full(const Shape& shape, double value, TensorOptions options) {
  Tensor tensor = uninitialised(shape, options);
  fill_values(*tensor.node_, tensor.node_->data, value);
  return tensor;
}

Tensor Tensor::from(std::span<const float> values, const Shape& shape, TensorOptions options) {
  return from_host(values, shape, options);
}

Tensor Tensor::from(std::span<const double> values, const Shape& shape, TensorOptions options) {
  return from_host(values, shape, options);
}

Tensor Tensor::uniform(const Shape& shape, double low, double high, Random& random, TensorOptions options) {
  return drawn(shape, options, [&] { return random.uniform(low, high); });
}

Tensor Tensor::normal(const Shape& shape, double deviation, Random& random, TensorOptions options) {
  return drawn(shape, options, [&] { return deviation * random.normal(); });
}

Tensor Tensor::to(TensorOptions options) const {
  if (options.dtype != dtype()) return from(to_vector<double>(), shape(), options);
  Tensor tensor = uninitialised(shape(), options);
  copy_bytes(options.device, tensor.node_->data, device(), node_->data, node_->bytes());
  return tensor;
}

Tensor Tensor::as_parameter() const {
  Tensor tensor = copy();
  Leaf& leaf = *tensor.leaf_;
  leaf.requires_grad = true;
  leaf.grad_storage = allocate(device(), leaf.bytes());
  leaf.grad = leaf.grad_storage.get();
  return tensor;
}

template <Real T>
std::vector<T> Tensor::to_vector() const {
  return with_type(dtype(), [&]<class Stored>(Stored) {
    std::vector<Stored> values(size());
    copy_bytes(Device::cpu, values.data(), device(), node_->data, node_->bytes());
    if constexpr (std::is_same_v<T, Stored>) {
      return values;
    } else {
      return std::vector<T>(values.begin(), values.end());
    }
  });
}

template std::vector<float> Tensor::to_vector() const;
template std::vector<double> Tensor::to_vector() const;

double Tensor::item() const {
  require(size() == 1, "item: the shape {} is not a single value", shape());
  return to_vector<double>()[0];
}

void Tensor::assign(const Tensor& values) const {
  require(values.shape() == shape(), "assign: shapes {} and {} differ", shape(), values.shape());
  require(leaf_ != nullptr, "assign: an op's result cannot be overwritten");
  if (values.node_ == node_) return;
  const Tensor source = values.dtype() == dtype() ? values : values.to(options());
  ++leaf_->version;
  copy_bytes(device(), node_->data, source.device(), source.node_->data, node_->bytes());
}

Tensor Tensor::grad() const {
  const Leaf& leaf = parameter();
  if (!leaf.has_grad) return zeros(leaf.shape, leaf.options);
  Tensor gradient = uninitialised(leaf.shape, leaf.options);
  copy_bytes(device(), gradient.node_->data, device(), leaf.grad, leaf.bytes());
  return gradient;
}

Leaf& Tensor::parameter() const {
  require(requires_grad() && leaf_ != nullptr, "only a tensor from as_parameter() keeps a gradient");
  return *leaf_;
}

void Tensor::fail_unusable() const {
  require(node_ != nullptr, "a tensor was used before it was given a value");
  fail("a tensor was used after its tape was cleared; copy() it to keep it");
}

}  // namespace tailgrad
