#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/tensor.h"

namespace tailgrad {

using NamedTensors = std::map<std::string, Tensor>;

NamedTensors with_prefix(std::string_view prefix, const NamedTensors& tensors);
// Only those whose names start with the prefix.
NamedTensors without_prefix(std::string_view prefix, const NamedTensors& tensors);
// Copies, which later training leaves alone.
NamedTensors copies_of(NamedTensors tensors);
// Overwrites all the targets, or none if one has no value or one of another shape. Further values are
// ignored. Errors start with `source`, such as a file's path.
void assign_all(const NamedTensors& targets, const NamedTensors& values, std::string_view source);

// A model's parameters by name. A layer is a plain class that makes its own here, under the prefix it is
// given:
//
//   Parameters parameters(seed);
//   Linear head(parameters / "head", 64, 1);  // adds head.weight and head.bias
//
// Copies and prefixed views share one set. A parameter's first values depend only on the seed and its name.
class Parameters {
 public:
  explicit Parameters(uint64_t seed, TensorOptions options = {});

  Parameters operator/(std::string_view prefix) const;
  TensorOptions options() const { return options_; }

  // Each adds a parameter and returns it.
  Tensor add(std::string_view name, const Tensor& values) const;
  Tensor full(std::string_view name, const Shape& shape, double value) const;
  Tensor uniform(std::string_view name, const Shape& shape, double bound) const;
  Tensor normal(std::string_view name, const Shape& shape, double deviation) const;

  // Those under this prefix, by their full names.
  NamedTensors named() const;
  std::vector<Tensor> list() const;
  NamedTensors snapshot() const { return copies_of(named()); }
  void assign(const NamedTensors& values, std::string_view source = "the saved parameters") const {
    assign_all(named(), values, source);
  }

 private:
  Random random_for(std::string_view name) const;

  std::shared_ptr<NamedTensors> all_ = std::make_shared<NamedTensors>();
  std::string prefix_;
  uint64_t seed_;
  TensorOptions options_;
};

}  // namespace tailgrad
