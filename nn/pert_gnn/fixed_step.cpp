#include "nn/pert_gnn/fixed_step.h"

#include "nn/safetensors.h"

namespace tailgrad::pert {
namespace {

Tensor as_tensor(const std::vector<int32_t>& ids) {
  return Tensor::from(std::vector<double>(ids.begin(), ids.end()), {std::ssize(ids)}, {DType::float64});
}

Tensor as_tensor(const Index& index) { return as_tensor(index.ids().to_vector()); }

// [2, edges]: the sources and the targets, in the order of the edges' numbers.
Tensor as_tensor(const Adjacency& graph) {
  const Csr csr = graph.incoming();
  const auto on_host = [&](const int32_t* values, size_t count) {
    std::vector<int32_t> copy(count);
    copy_bytes(Device::cpu, copy.data(), graph.device(), values, count * sizeof(int32_t));
    return copy;
  };
  const std::vector<int32_t> offsets = on_host(csr.offsets, csr.rows + 1);
  const std::vector<int32_t> sources = on_host(csr.columns, csr.edges);
  const std::vector<int32_t> numbers = on_host(csr.edge_ids, csr.edges);
  std::vector<int32_t> ends(2 * sources.size());
  for (int32_t target = 0; target < csr.rows; ++target) {
    for (int32_t at = offsets[target]; at < offsets[target + 1]; ++at) {
      ends[numbers[at]] = sources[at];
      ends[csr.edges + numbers[at]] = target;
    }
  }
  return reshape(as_tensor(ends), {2, csr.edges});
}

NamedTensors tensors_of(const Batch& batch, const Targets& targets, const Settings& settings) {
  NamedTensors tensors{{"apis", as_tensor(batch.apis)},
                       {"part_of_request", as_tensor(batch.parts.index())},
                       {"history", batch.history},
                       {"targets", targets.values},
                       {"weights", targets.weights}};
  if (batch.hours.defined()) tensors["hours"] = batch.hours;
  for (auto next = batch.graphs.begin(); const auto& [kind, weight] : graph_kinds(settings)) {
    const Batch::Graphs& graphs = *next++;
    const std::string prefix = std::string(name(kind)) + '.';
    tensors[prefix + "edges"] = as_tensor(graphs.structure.edges);
    tensors[prefix + "graph_of_node"] = as_tensor(graphs.structure.graphs.index());
    tensors[prefix + "operations"] = as_tensor(graphs.operations);
    tensors[prefix + "features"] = graphs.features;
    tensors[prefix + "part_of_graph"] = as_tensor(graphs.parts.index());
    tensors[prefix + "weights"] = graphs.weights;
    if (settings.encoder == Encoder::kSat) {
      tensors[prefix + "neighbourhoods"] = as_tensor(graphs.structure.neighbourhoods);
    } else {
      tensors[prefix + "edge_kinds"] = as_tensor(graphs.edge_kinds);
    }
  }
  return tensors;
}

// A group that was dealt to two shards is one part again.
Shard as_one_shard(const Step& step) {
  Shard whole;
  for (const Shard& shard : step.shards) {
    for (const Part& part : shard) add_part(whole, part);
  }
  return whole;
}

}  // namespace

FixedStep::FixedStep(const Traces& traces, const Metrics& metrics, const Settings& settings,
                     TensorOptions options)
    : schema_(learn_schema(traces, Split(std::ssize(traces.requests)).training.end, metrics, settings)),
      timeline_({}, observations_of(traces, schema_)),
      data_(timeline_, metrics, schema_, settings, options),
      model_(untrained_model(schema_, settings, options)),
      trainer_(model_.network, data_, Split(std::ssize(traces.requests)).training, schema_, settings) {
  trainer_.start_epoch();
  step_ = trainer_.plan(0);
  for (const Shard& shard : step_.shards) uploaded_.push_back(trainer_.upload(shard, step_.size));
}

void FixedStep::save_case(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  save(folder / "model", model_);
  const auto [batch, targets] = trainer_.upload(as_one_shard(step_), step_.size);
  TensorFile file{tensors_of(batch, targets, model_.settings)};
  file.tensors["predictions"] = trainer_.network()(batch);
  file.tensors["loss"] = backward();
  for (const auto& [name, parameter] : parameters().named()) {
    file.tensors["gradient." + name] = parameter.grad();
    parameter.zero_grad();
  }
  save_safetensors(folder / "step.safetensors", file);
}

}  // namespace tailgrad::pert
