#pragma once

#include "autograd/tensor.h"

namespace tailgrad {

// Moves parameters into one array and their gradients into another, so that an update is one kernel however
// many there are. The tensors stay usable. Gaps that keep each one aligned hold zeros.
class ParameterPack {
 public:
  explicit ParameterPack(std::span<const Tensor> parameters);

  int64_t size() const { return all_.size(); }
  TensorOptions options() const { return all_.options(); }

  // For writing: it counts as a change to every parameter.
  template <Real T>
  T* values() const {
    mark_changed();
    return all_.mutable_data<T>();
  }

  // A parameter that no gradient has reached gets zeros.
  template <Real T>
  T* gradients() const {
    complete_gradients();
    return static_cast<T*>(all_.node_of(kDTypeOf<T>).grad);
  }

  void zero_grad() const;

 private:
  Leaf& member(const Tensor& parameter) const;
  void mark_changed() const;
  void complete_gradients() const;

  std::vector<Tensor> parameters_;
  Tensor all_;
};

}  // namespace tailgrad
