#include "nn/pert_gnn/predictor.h"

#include <algorithm>
#include <cmath>

namespace tailgrad::pert {
namespace {

// A larger group is encoded again, so that its requests still fit a cache and spread over the threads.
constexpr size_t kLargestPart = 512;

}  // namespace

std::vector<Part> whole_parts(const std::vector<Group>& groups, std::span<const Topology> topologies) {
  std::vector<Part> parts;
  for (const Group& group : groups) {
    for (size_t place = 0; place < group.requests.size(); ++place) {
      if (place % kLargestPart == 0) {
        parts.push_back({.api = group.api, .snapshot = group.snapshot, .key = parts.size()});
        for (const Topology& topology : topologies)
          parts.back().mixtures.push_back(topology.mixtures[group.api]);
      }
      parts.back().requests.push_back({group.requests[place]});
    }
  }
  return parts;
}

Predictor::Predictor(const Model& model)
    : model_(model),
      topologies_(topologies_of(model.schema, model.settings, model.network.parameters().options())) {}

std::vector<float> Predictor::outputs(const Dataset& data, Range range) {
  const Device device = data.history().device();
  const std::vector<Shard> shards =
      shard_parts(whole_parts(data.groups(range), topologies_), topologies_, device);
  const int64_t count = std::ssize(model_.settings.quantiles);
  std::vector<float> outputs(range.size() * count);
  const auto predict = [&](const Shard& shard) {
    const std::vector<float> values =
        model_.network(Batch(shard, data, topologies_, model_.schema, model_.settings)).to_vector();
    require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
            "the model's predictions are not finite");
    auto next = values.begin();
    for (const Part& part : shard) {
      for (const auto [request, blind] : part.requests) {
        std::copy_n(next, count, &outputs[(request - range.begin) * count]);
        next += count;
      }
    }
  };
  if (device == Device::cpu) {
    tape_.evaluate(static_cast<int>(shards.size()), [&](int shard) { predict(shards[shard]); });
  } else {  // One thread drives the GPU.
    for (const Shard& shard : shards) tape_.evaluate(1, [&](int /*only*/) { predict(shard); });
  }
  return outputs;
}

}  // namespace tailgrad::pert
