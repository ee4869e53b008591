#include "nn/pert_gnn/fixed_step.h"

namespace tailgrad::pert {
namespace {

// In the order of the edges' numbers.
void add_edges(PlainBatch& plain, const std::string& prefix, const Adjacency& graph) {
  const Csr csr = graph.incoming();
  const auto on_host = [&](const int32_t* values, size_t count) {
    std::vector<int32_t> copy(count);
    copy_bytes(Device::cpu, copy.data(), graph.device(), values, count * sizeof(int32_t));
    return copy;
  };
  const std::vector<int32_t> offsets = on_host(csr.offsets, csr.rows + 1);
  const std::vector<int32_t> columns = on_host(csr.columns, csr.edges);
  const std::vector<int32_t> numbers = on_host(csr.edge_ids, csr.edges);
  std::vector<int32_t>& sources = plain.ids[prefix + "sources"] = columns;
  std::vector<int32_t>& targets = plain.ids[prefix + "targets"] = columns;
  for (int32_t target = 0; target < csr.rows; ++target) {
    for (int32_t at = offsets[target]; at < offsets[target + 1]; ++at) {
      sources[numbers[at]] = columns[at];
      targets[numbers[at]] = target;
    }
  }
}

void add_graphs(PlainBatch& plain, const std::string& prefix, const Batch::Graphs& graphs, Encoder encoder) {
  add_edges(plain, prefix, graphs.structure.edges);
  plain.ids[prefix + "graph_of_node"] = graphs.structure.graphs.index().ids().to_vector();
  plain.ids[prefix + "operation_of_node"] = graphs.operations.ids().to_vector();
  plain.ids[prefix + "part_of_graph"] = graphs.parts.index().ids().to_vector();
  plain.values[prefix + "node_features"] = graphs.features;
  plain.values[prefix + "graph_weights"] = graphs.weights;
  if (encoder == Encoder::kDag) plain.ids[prefix + "row_of_node"] = graphs.row_of_node.ids().to_vector();
  if (encoder == Encoder::kSat) add_edges(plain, prefix + "near_", graphs.structure.neighbourhoods);
  if (!graphs.layers.empty()) plain.ids[prefix + "edge_kinds"] = graphs.layers[0].kinds.ids().to_vector();
}

// A group that was dealt to two shards is one part again.
Shard as_one_shard(const Step& step) {
  Shard whole;
  for (const Shard& shard : step.shards) {
    for (const Part& part : shard) add_part(whole, part);
  }
  return whole;
}

Shard with_a_part_a_request(const Shard& shard) {
  Shard parts;
  for (const Part& part : shard) {
    for (const Part::Member member : part.requests) {
      parts.push_back({part.api, part.snapshot, part.key, part.mixtures, {member}});
    }
  }
  return parts;
}

// So that the gradients are the parameters' own, and a batch can be uploaded once.
Settings with_whole_tables(Settings settings) {
  settings.dense_rows = INT32_MAX;
  return settings;
}

}  // namespace

FixedStep::FixedStep(const Traces& traces, const Metrics& metrics, const Settings& settings,
                     TensorOptions options)
    : schema_(learn_schema(traces, Split(std::ssize(traces.requests)).training.end, metrics, settings)),
      data_(Timeline(observations_of(traces, schema_)), metrics, schema_, settings, options),
      model_(untrained_model(schema_, settings, options)),
      trainer_(model_.network, data_, Split(std::ssize(traces.requests)).training, schema_,
               with_whole_tables(settings)) {
  trainer_.start_epoch();
  step_ = trainer_.plan(0);
  for (const Shard& shard : step_.shards) uploaded_.push_back(trainer_.upload(shard));
}

PlainBatch FixedStep::plain_batch(bool by_request) const {
  const Settings& settings = model_.settings;
  const Shard whole = as_one_shard(step_);
  std::vector<Topology> node_by_node = topologies_of(schema_, settings, data_.history().options());
  for (Topology& topology : node_by_node) topology.lookalikes.reset();
  const Batch batch(by_request ? with_a_part_a_request(whole) : whole, data_, node_by_node, schema_,
                    settings);
  PlainBatch plain{.values = {{"request_history", batch.history}, {"request_targets", batch.targets}},
                   .ids = {{"api_of_part", batch.apis.ids().to_vector()},
                           {"part_of_request", batch.parts.index().ids().to_vector()}}};
  if (batch.context.defined()) plain.values["request_context"] = batch.context;
  if (const auto& paths = model_.network.paths()) {
    plain.values.merge(with_prefix("paths_", paths->constants()));
    plain.values["request_for_paths"] = batch.for_paths;
  }
  if (batch.hours.defined()) {
    plain.values["request_hours"] = batch.hours;
    plain.values["first_frequencies"] = model_.network.rhythm()->first_frequencies();
  }
  for (auto graphs = batch.graphs.begin(); const auto& [kind, weight] : graph_kinds(schema_, settings)) {
    add_graphs(plain, std::string(name(kind)) + '.', *graphs++, settings.encoder);
  }
  return plain;
}

Tensor FixedStep::predictions() const { return trainer_.network()(trainer_.upload(as_one_shard(step_))); }

}  // namespace tailgrad::pert
