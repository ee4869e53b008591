#pragma once

#include <memory>
#include <span>
#include <vector>

#include "autograd/dtype.h"
#include "autograd/shape.h"
#include "base/random.h"
#include "kernels/memory.h"

namespace tailgrad {

struct TensorOptions {
  DType dtype = DType::float32;
  Device device = Device::cpu;
  bool operator==(const TensorOptions&) const = default;
};

// What a Tensor refers to. An op's result lives on the tape; everything else is a Leaf.
struct Node {
  Shape shape;
  TensorOptions options;
  bool requires_grad = false;
  bool has_grad = false;  // `grad` holds values, so the next gradient is added to them
  void* data = nullptr;
  void* grad = nullptr;

  size_t bytes() const { return shape.size() * size_of(options.dtype); }
};

struct Leaf : Node {
  Buffer data_storage, grad_storage;
  uint64_t version = 0;  // counts changes to the values, which spoil what a tape recorded before
};

// A handle to a dense, row-major array; copies share it. A tensor made here owns its memory. An op's result
// belongs to the current Tape, if there is one, and using it after that tape was cleared is an error.
class Tensor {
 public:
  Tensor() = default;

  static Tensor uninitialised(const Shape& shape, TensorOptions options = {});
  static Tensor full(const Shape& shape, double value, TensorOptions options = {});
  static Tensor zeros(const Shape& shape, TensorOptions options = {}) { return full(shape, 0, options); }
  // The values are converted to options.dtype.
  static Tensor from(std::span<const float> values, const Shape& shape, TensorOptions options = {});
  static Tensor from(std::span<const double> values, const Shape& shape, TensorOptions options = {});
  static Tensor from(std::initializer_list<double> values, const Shape& shape, TensorOptions options = {}) {
    return from(std::span(values.begin(), values.size()), shape, options);
  }
  // Drawn on the host, so every device gets the same values.
  static Tensor uniform(const Shape& shape, double low, double high, Random& random,
                        TensorOptions options = {});
  static Tensor normal(const Shape& shape, double deviation, Random& random, TensorOptions options = {});

  // A copy that owns its memory and so outlives the tape. No gradient flows back through it.
  Tensor copy() const { return to(options()); }
  Tensor to(TensorOptions options) const;
  // Such a copy, which collects a gradient of its own.
  Tensor as_parameter() const;

  bool defined() const { return node_ != nullptr; }
  const Shape& shape() const { return node().shape; }
  int64_t size() const { return shape().size(); }
  TensorOptions options() const { return node().options; }
  DType dtype() const { return options().dtype; }
  Device device() const { return options().device; }
  bool requires_grad() const { return node().requires_grad; }

  // These wait for the GPU, and convert.
  template <Real T = float>
  std::vector<T> to_vector() const;
  double item() const;

  // Pointers into the device's memory.
  template <Real T>
  const T* data() const {
    return static_cast<const T*>(node_of(kDTypeOf<T>).data);
  }
  template <Real T>
  T* mutable_data() const {
    Node& node = node_of(kDTypeOf<T>);
    if (leaf_ != nullptr) ++leaf_->version;
    return static_cast<T*>(node.data);
  }
  // Overwrites an owning tensor with values of the same shape, from any device and precision.
  void assign(const Tensor& values) const;

  // For parameters: a copy of the sum of the gradients since zero_grad(), and the way to forget it.
  Tensor grad() const;
  void zero_grad() const { parameter().has_grad = false; }

 private:
  friend class Tape;
  friend class Op;
  friend class Backward;
  friend class ShardedTape;
  friend class ParameterPack;
  friend class TapeDrawing;

  Node& node() const {
    if (node_ == nullptr || (tape_clock_ != nullptr && *tape_clock_ != made_at_)) [[unlikely]] {
      fail_unusable();
    }
    return *node_;
  }
  Node& node_of(DType dtype) const {
    Node& found = node();
    require(found.options.dtype == dtype, "a {} tensor was read as {}", name(found.options.dtype),
            name(dtype));
    return found;
  }
  Leaf& parameter() const;
  [[noreturn]] void fail_unusable() const;

  Node* node_ = nullptr;
  std::shared_ptr<Leaf> leaf_;
  // A tape's clock moves on whenever the tape is cleared, and outlives it.
  const uint64_t* tape_clock_ = nullptr;
  uint64_t made_at_ = 0;
};

// Untyped arithmetic on a node's `data` or `grad`.
void fill_values(const Node& like, void* to, double value);
void add_values(const Node& like, void* to, const void* from, bool accumulate);

}  // namespace tailgrad
