#include "bench/work.h"

#include <algorithm>

#include "base/threads.h"

namespace tailgrad::bench {
namespace {

constinit const Row* last_row = nullptr;

}  // namespace

// peers/given.py draws the same values from the same recipe.
Tensor Work::constant(const std::string& name, const Shape& shape, float scale) {
  uint64_t key = problem.flags.seed;
  for (const char letter : name) key = mix_keys(key, letter);
  key >>= 33;
  std::vector<double> recipe{static_cast<double>(key), scale};
  recipe.insert(recipe.end(), shape.sizes().begin(), shape.sizes().end());
  inputs["drawn/" + name] = Tensor::from(recipe, {std::ssize(recipe)}, {DType::float64});

  const Tensor tensor = Tensor::uninitialised(shape);
  float* values = tensor.mutable_data<float>();
  parallel_for(shape.size(), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      values[i] =
          static_cast<float>(static_cast<int64_t>(scramble((key << 32) + i)) >> 40) * 0x1p-23F * scale;
    }
  });
  return device == Device::cpu ? tensor : tensor.to({.device = device});
}

Tensor Work::variable(const std::string& name, const Shape& shape, float scale) {
  return variables_[name] = constant(name, shape, scale).as_parameter();
}

void Work::variables(const Parameters& parameters) {
  for (const auto& [name, parameter] : parameters.named()) {
    give(name, parameter);
    variables_[name] = parameter;
  }
}

void Work::give(const std::string& name, std::span<const int32_t> ids) {
  inputs["ids/" + name] = tensor_of_ids(ids);
}

void Work::differentiate(std::function<Tensor()> function) {
  tape_.emplace();
  forward = [this, function = std::move(function)] {
    tape_->clear();
    for (const auto& [name, variable] : variables_) variable.zero_grad();
    out_ = function();
  };
  forward();
  backward = [this, seed = constant("seed", out_.shape())] { tape_->backward(out_, seed); };
  pass = [this] {
    forward();
    backward();
  };
  results = [this] {
    NamedTensors found{{"out", out_}};
    for (const auto& [name, variable] : variables_) found[name] = variable.grad();
    return found;
  };
}

Row::Row(const char* name, void (*prepare)(Work&), RowOptions options) noexcept
    : name(name), prepare(prepare), options(options), previous_(std::exchange(last_row, this)) {}

std::vector<const Row*> Row::all(const Flags& flags) {
  std::vector<const Row*> rows;
  for (const Row* row = last_row; row != nullptr; row = row->previous_) {
    if (row->options.sparse || !flags.has_one_large_graph()) rows.push_back(row);
  }
  std::ranges::sort(rows, {}, [](const Row* row) { return std::string_view(row->name); });
  return rows;
}

Tensor tensor_of_ids(std::span<const int32_t> ids) {
  const bool small = std::ranges::all_of(ids, [](int32_t id) { return id <= 1 << 24; });
  return with_type(small ? DType::float32 : DType::float64, [&]<class T>(T) {
    Tensor tensor = Tensor::uninitialised({std::ssize(ids)}, {kDTypeOf<T>});
    std::ranges::transform(ids, tensor.mutable_data<T>(), [](int32_t id) { return static_cast<T>(id); });
    return tensor;
  });
}

}  // namespace tailgrad::bench
