#include "nn/parameters.h"

namespace tailgrad {

Parameters::Parameters(uint64_t seed, TensorOptions options) : seed_(seed), options_(options) {}

Parameters Parameters::operator/(std::string_view prefix) const {
  Parameters view = *this;
  view.prefix_.append(prefix).push_back('.');
  return view;
}

Tensor Parameters::add(std::string_view name, const Tensor& values) const {
  const auto [entry, added] = all_->emplace(prefix_ + std::string(name), values.to(options_).as_parameter());
  require(added, "two parameters are named {}", entry->first);
  return entry->second;
}

Tensor Parameters::full(std::string_view name, const Shape& shape, double value) const {
  return add(name, Tensor::full(shape, value, options_));
}

Tensor Parameters::uniform(std::string_view name, const Shape& shape, double bound) const {
  Random random = random_for(name);
  return add(name, Tensor::uniform(shape, -bound, bound, random, options_));
}

Tensor Parameters::normal(std::string_view name, const Shape& shape, double deviation) const {
  Random random = random_for(name);
  return add(name, Tensor::normal(shape, deviation, random, options_));
}

Random Parameters::random_for(std::string_view name) const {
  uint64_t key = seed_;
  for (const unsigned char letter : prefix_ + std::string(name)) key = mix_keys(key, letter);
  return Random(key);
}

NamedTensors Parameters::named() const {
  NamedTensors found = *all_;
  std::erase_if(found, [&](const auto& entry) { return !entry.first.starts_with(prefix_); });
  return found;
}

std::vector<Tensor> Parameters::list() const {
  std::vector<Tensor> found;
  for (const auto& [name, parameter] : named()) found.push_back(parameter);
  return found;
}

NamedTensors with_prefix(std::string_view prefix, const NamedTensors& tensors) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) renamed[std::string(prefix) + name] = tensor;
  return renamed;
}

NamedTensors without_prefix(std::string_view prefix, const NamedTensors& tensors) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) renamed[name.substr(prefix.size())] = tensor;
  }
  return renamed;
}

NamedTensors copies_of(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = tensor.copy();
  return tensors;
}

void assign_all(const NamedTensors& targets, const NamedTensors& values, std::string_view source) {
  for (const auto& [name, target] : targets) {
    require(values.contains(name), "{}: the tensor {} is missing", source, name);
    require(values.at(name).shape() == target.shape(), "{}: the tensor {} has the shape {}, not {}", source,
            name, values.at(name).shape(), target.shape());
  }
  for (const auto& [name, target] : targets) target.assign(values.at(name));
}

}  // namespace tailgrad
