#include "nn/pert_gnn/predictor.h"

#include <algorithm>
#include <cmath>

namespace tailgrad::pert {
namespace {

// A larger group is encoded again, so that its requests still fit a cache and spread over the threads.
constexpr size_t kLargestPart = 512;

// For the DAG encoder: each shard has groups of one API, side by side.
std::vector<Shard> side_by_side(std::vector<Group> groups, const Topology& topology) {
  const bool on_cpu = topology.graphs.device() == Device::cpu;
  const int64_t most_parts = on_cpu ? 31 : 2047;
  const int64_t most_requests = on_cpu ? 4096 : 100'000;
  const int64_t most_nodes = on_cpu ? 600'000 : 10'000'000;
  std::ranges::stable_sort(groups, {}, &Group::api);
  std::vector<Shard> shards;
  int64_t room = 0;
  int64_t requests = 0;
  for (Part& part : whole_parts(groups, {})) {
    if (room == 0 || shards.back()[0].api != part.api || requests >= most_requests) {
      part.mixtures = {topology.mixtures[part.api]};
      room = std::clamp<int64_t>(most_nodes / topology.nodes_of(part.mixtures[0]), 1, most_parts);
      requests = 0;
      shards.emplace_back();
    }
    --room;
    requests += std::ssize(part.requests);
    shards.back().push_back(std::move(part));
  }
  return shards;
}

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

std::vector<float> Predictor::outputs(const Dataset& data, Range range, const Ranks& ranks) {
  const Device device = data.history().device();
  const auto first_of = [&](int rank) { return range.begin + range.size() * rank / ranks.count(); };
  std::vector<Group> groups = data.groups({first_of(ranks.own()), first_of(ranks.own() + 1)});
  const std::vector<Shard> shards = model_.network.paths()
                                        ? side_by_side(std::move(groups), topologies_[0])
                                        : shard_parts(whole_parts(groups, topologies_), topologies_, device);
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
  ranks.sum(outputs);  // The other ranks' rows are zero here.
  return outputs;
}

}  // namespace tailgrad::pert
