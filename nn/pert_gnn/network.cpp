#include "nn/pert_gnn/network.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

// Small, so that what training never reaches stays close to the unknown one.
constexpr double kEmbeddingDeviation = 0.1;
// So that a few epochs are enough to settle how far the paths are trusted.
constexpr double kTrustUnit = 10;

// A slow linear term, and then two sines each for a week and the first harmonics of a day, in radians an
// hour.
std::vector<double> daily_frequencies() {
  constexpr double kDaily = 2 * std::numbers::pi / 24;
  std::vector<double> frequencies = {1e-3};
  for (const double harmonic : {1.0 / 7, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0})
    frequencies.insert(frequencies.end(), 2, harmonic * kDaily);
  return frequencies;
}

// Starting there saves the first epochs, and leaves less noise for training to undo.
void start_at_usual_quantiles(const Linear& last, std::span<const double> levels) {
  std::vector<double> quantiles;
  for (const double level : levels) quantiles.push_back(usual_quantile(level));
  last.weight.assign(last.weight * 0.1);
  last.bias.assign(Tensor::from(quantiles, last.bias.shape()));
}

}  // namespace

GraphEncoder::GraphEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings)
    : operation_(parameters / "operation", std::ssize(schema.catalog.operations) + 1, settings.width,
                 kEmbeddingDeviation),
      service_(parameters / "service", std::ssize(schema.catalog.services) + 1, settings.width,
               kEmbeddingDeviation),
      features_(parameters / "features",
                node_feature_count(settings) + reading_width(settings) * std::ssize(schema.features),
                settings.width) {
  service_of_operation_ =
      Index(service_rows(schema.catalog), service_.weight.shape()[0], parameters.options().device);
  for (int layer = 0; layer < settings.layers; ++layer) {
    const Parameters own = parameters / "layers" / std::to_string(layer);
    if (settings.encoder == Encoder::kSat) {
      sat_layers_.emplace_back(own, settings.width, settings.heads, settings.hops);
    } else {
      edge_layers_.push_back({{own / "attention", settings.width, settings.width, settings.heads},
                              {own / "edge_bias", kDirectedEdgeKinds, settings.heads, kEmbeddingDeviation},
                              {own / "norm", settings.width}});
    }
  }
}

Tensor GraphEncoder::operator()(const Batch::Graphs& graphs, double dropout_rate) const {
  const Tensor names = operation_.weight + service_(service_of_operation_);
  Tensor nodes = gather(names, graphs.operations) + features_(graphs.features);
  // The nodes' keys hold the seed and the step.
  const DropoutMasks drop{.rate = dropout_rate, .row_keys = graphs.node_keys};
  uint64_t depth = 0;
  for (const SatLayer& layer : sat_layers_) nodes = layer(nodes, graphs.structure, drop.for_layer(depth++));
  for (const auto& [layer, edges] : std::views::zip(edge_layers_, graphs.layers)) {
    const Tensor targets = edges.own ? gather(nodes, *edges.own) : nodes;
    const Tensor attended =
        layer.attention.between(nodes, targets, edges.edges, layer.edge_bias(edges.kinds));
    nodes = drop(relu(layer.norm(attended)), depth++);
  }
  const Tensor variants = graphs.merged ? nodes : pool(nodes, graphs.structure.graphs, Reduction::mean);
  return pool(variants, graphs.parts, Reduction::sum, graphs.weights);  // Eq. 6
}

void GraphEncoder::list_tables(NameTables& tables) {
  tables.by_operation.push_back(&operation_.weight);
  tables.by_service.push_back(&service_.weight);
  tables.services_of_operations.push_back(&service_of_operation_);
}

Rhythm::Rhythm(const Parameters& parameters, int64_t width)
    : first_frequencies_(
          Tensor::from(daily_frequencies(), {std::ssize(daily_frequencies())}, parameters.options())),
      detuning_(parameters.full("detuning", first_frequencies_.shape(), 0)),
      phases_(parameters.uniform("phases", first_frequencies_.shape(), std::numbers::pi)),
      mix_(parameters / "mix", first_frequencies_.size(), width, Bias::without) {
  // The two sines of a period start a quarter turn apart, so that together they can take any phase.
  std::vector<double> phases = phases_.to_vector<double>();
  for (size_t sine = 1; sine < phases.size(); sine += 2)
    phases[sine + 1] = phases[sine] + std::numbers::pi / 2;
  phases_.assign(Tensor::from(phases, phases_.shape()));
  mix_.weight.assign(mix_.weight * 0.1);
}

double Rhythm::strongest_period_hours() const {
  const std::vector<double> weights = sum(mix_.weight * mix_.weight, 1).to_vector<double>();
  const auto strongest = std::max_element(weights.begin() + 1, weights.end()) - weights.begin();
  return 2 * std::numbers::pi / frequencies().to_vector<double>()[strongest];
}

Network::Network(const Schema& schema, const Settings& settings, TensorOptions options)
    : parameters_(settings.seed, options),
      api_(parameters_ / "api", schema.api_count() + 1, settings.width, kEmbeddingDeviation),
      history_(parameters_ / "history", history_shape(settings).inputs, settings.width),
      head_(parameters_ / "head", {settings.width, 2 * settings.width, std::ssize(settings.quantiles)}),
      levels_(Tensor::from(settings.quantiles, {std::ssize(settings.quantiles)}, options)) {
  for (const auto& [kind, weight] : graph_kinds(schema, settings)) {
    if (settings.encoder != Encoder::kDag) {
      encoders_.emplace_back(parameters_ / name(kind), schema, settings);
      continue;
    }
    paths_.emplace(parameters_ / "paths", schema, settings);
    shift_.emplace(parameters_ / "shift", levels_.size(), settings.width, Bias::without);
    if (settings.log_latency) trust_ = parameters_.full("trust", levels_.shape(), 0);
  }
  if (settings.log_latency) start_at_usual_quantiles(head_.layers.back(), settings.quantiles);
  if (schema.uses_time) time_.emplace(parameters_ / "time", settings.width);
  if (settings.history == HistoryKind::kScales) {
    const int64_t inputs = history_shape(settings).size() + int64_t{std::tuple_size_v<Context>};
    direct_.emplace(parameters_ / "direct", inputs, settings.width, Bias::without);
    shortcut_.emplace(parameters_ / "shortcut", inputs, levels_.size(), Bias::without);
    shortcut_->weight.assign(Tensor::zeros(shortcut_->weight.shape()));
  }
}

Network::Outputs Network::outputs(const Batch& batch, double dropout_rate) const {
  Tensor parts = api_(batch.apis);
  for (size_t kind = 0; kind < encoders_.size(); ++kind) {
    parts = parts + encoders_[kind](batch.graphs[kind], dropout_rate);  // Eq. 7
  }
  if (!paths_) return {from_parts(parts, batch)};
  // The paths learn from their own loss alone. Beside the history, they would learn only what it leaves over.
  const Tensor shifts = paths_->shifts(batch);
  const Tensor of_paths = gather(paths_->quantiles(batch, shifts), batch.parts.index());
  const Tensor of_head = from_parts(parts + (*shift_)(detach(shifts)), batch);
  if (!trust_.defined()) return {of_head, of_paths};
  const Tensor rescaled = detach(of_paths) * batch.column(Batch::kFactor) + batch.column(Batch::kOffset);
  const Tensor share = sigmoid(trust_ * kTrustUnit) * batch.column(Batch::kFreshness);
  return {of_head + share * (rescaled - of_head), of_paths};
}

Tensor Network::from_parts(const Tensor& parts, const Batch& batch) const {
  Tensor requests = gather(parts, batch.parts.index()) + history_(batch.history);  // Eq. 9
  if (time_) requests = requests + (*time_)(batch.hours);
  if (!shortcut_) return head_(requests);
  const Shape& shape = batch.history.shape();
  const Tensor recent = concat({reshape(batch.history, {shape[0], shape.size_after(0)}), batch.context}, 1);
  return head_(requests + (*direct_)(recent)) + (*shortcut_)(recent);
}

Tensor Network::from_metrics(const Batch& batch) const {
  return paths_ ? paths_->quantiles(batch, paths_->shifts(batch)) : (*this)(batch);
}

Tensor Network::loss(const Batch& batch, int64_t step_size, double dropout_rate) const {
  const auto [predictions, of_paths] = outputs(batch, dropout_rate);
  Tensor losses = pinball(predictions, batch.targets, levels_);
  if (paths_)
    losses = losses +
             pinball(of_paths, batch.column(Batch::kLogTarget), levels_) * batch.column(Batch::kFreshness);
  return sum(losses) * (1 / static_cast<double>(step_size * levels_.size()));
}

NameTables Network::name_tables() {
  NameTables tables;
  for (GraphEncoder& encoder : encoders_) encoder.list_tables(tables);
  if (paths_) paths_->list_tables(tables);
  return tables;
}

Network Network::copy(const Schema& schema, const Settings& settings, TensorOptions options) const {
  Network copy(schema, settings, options);
  const NamedTensors known = parameters_.named();
  for (const auto& [name, parameter] : copy.parameters_.named()) {
    const Tensor& values = known.at(name);
    std::vector<int32_t> rows(parameter.shape()[0], embedding_row(kUnknown));
    std::iota(rows.begin(), rows.begin() + values.shape()[0], 0);
    const bool grew = parameter.shape() != values.shape();
    parameter.assign(grew ? gather(values, Index(rows, values.shape()[0], values.device())) : values);
  }
  return copy;
}

}  // namespace tailgrad::pert
