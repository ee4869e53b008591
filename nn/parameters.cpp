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

NamedTensors Parameters::snapshot() const {
  NamedTensors copies = named();
  for (auto& [name, tensor] : copies) tensor = tensor.copy();
  return copies;
}

void Parameters::assign(const NamedTensors& values, std::string_view source) const {
  const NamedTensors parameters = named();
  for (const auto& [name, parameter] : parameters) {
    require(values.contains(name), "{}: the tensor {} is missing", source, name);
    require(values.at(name).shape() == parameter.shape(), "{}: the tensor {} has the shape {}, not {}",
            source, name, values.at(name).shape(), parameter.shape());
  }
  for (const auto& [name, parameter] : parameters) parameter.assign(values.at(name));
}

}  // namespace tailgrad
