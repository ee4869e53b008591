#include "nn/pert_gnn/network.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace tailgrad::pert {
namespace {

// Small, so that what training never reaches stays close to the unknown one.
constexpr double kEmbeddingDeviation = 0.1;

// Starts at a week and at the harmonics of a day, in radians an hour, and with a linear term that rises by
// less than 1 over the training period.
Time2Vec daily_time2vec(const Parameters& parameters, const Schema& schema, int64_t width) {
  constexpr double kDaily = 2 * std::numbers::pi / 24;
  constexpr int kHarmonics = 4;
  const double hours = static_cast<double>(schema.last_us - schema.first_us) / 3.6e9;
  std::vector<double> frequencies(width);
  frequencies[0] = 0.1 / (1 + hours);
  for (int64_t column = 1; column < width; ++column) {
    const auto harmonic = static_cast<double>(column % (kHarmonics + 1));
    frequencies[column] = harmonic > 0 ? harmonic * kDaily : kDaily / 7;
  }
  Time2Vec layer(parameters, width);
  layer.frequencies.assign(Tensor::from(frequencies, {width}));
  return layer;
}

// Starts near the quantiles of a logistic distribution with the targets' mean deviation, which is 1. That
// saves the first epochs, and leaves less noise for training to undo.
void start_at_usual_quantiles(const Linear& last, std::span<const double> levels) {
  std::vector<double> quantiles;
  for (const double level : levels) quantiles.push_back(std::log(level / (1 - level)) / std::log(4));
  last.weight.assign(last.weight * 0.1);
  last.bias.assign(Tensor::from(quantiles, last.bias.shape()));
}

}  // namespace

GraphEncoder::GraphEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings)
    : operation_(parameters / "operation", std::ssize(schema.catalog.operations) + 1, settings.width,
                 kEmbeddingDeviation),
      service_(parameters / "service", std::ssize(schema.catalog.services) + 1, settings.width,
               kEmbeddingDeviation),
      features_(parameters / "features", node_feature_count(settings) + 2 * std::ssize(schema.features),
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
  for (const auto& [attention, edge_bias, norm] : edge_layers_) {
    nodes = drop(relu(norm(attention(nodes, graphs.structure.edges, edge_bias(graphs.edge_kinds)))), depth++);
  }
  const Tensor variants = pool(nodes, graphs.structure.graphs, Reduction::mean);
  return pool(variants, graphs.parts, Reduction::sum, graphs.weights);  // Eq. 6
}

Network::Network(const Schema& schema, const Settings& settings, TensorOptions options)
    : parameters_(settings.seed, options),
      api_(parameters_ / "api", schema.api_count() + 1, settings.width, kEmbeddingDeviation),
      history_(parameters_ / "history", history_shape(settings).inputs, settings.width),
      head_(parameters_ / "head", {settings.width, 2 * settings.width, std::ssize(settings.quantiles)}),
      levels_(Tensor::from(settings.quantiles, {std::ssize(settings.quantiles)}, options)) {
  for (const auto& [kind, weight] : graph_kinds(settings)) {
    encoders_.emplace_back(parameters_ / name(kind), schema, settings);
  }
  if (settings.log_latency) start_at_usual_quantiles(head_.layers.back(), settings.quantiles);
  if (schema.uses_time) time_ = daily_time2vec(parameters_ / "time", schema, settings.width);
  if (settings.history == HistoryKind::kScales) {
    shortcut_.emplace(parameters_ / "shortcut", history_shape(settings).size(), levels_.size(),
                      Bias::without);
    shortcut_->weight.assign(Tensor::zeros(shortcut_->weight.shape()));
  }
}

Tensor Network::operator()(const Batch& batch, double dropout_rate) const {
  Tensor parts = api_(batch.apis);
  for (size_t kind = 0; kind < encoders_.size(); ++kind) {
    parts = parts + encoders_[kind](batch.graphs[kind], dropout_rate);  // Eq. 7
  }
  Tensor requests = gather(parts, batch.parts.index()) + history_(batch.history);  // Eq. 9
  if (time_) requests = requests + (*time_)(batch.hours);
  Tensor predictions = head_(requests);
  if (!shortcut_) return predictions;
  const Shape& shape = batch.history.shape();
  return predictions + (*shortcut_)(reshape(batch.history, {shape[0], shape.size_after(0)}));
}

Tensor Network::loss(const Batch& batch, int64_t step_size, double dropout_rate) const {
  const Tensor losses = pinball((*this)(batch, dropout_rate), batch.targets, levels_);
  return sum(losses) * (1 / static_cast<double>(step_size * levels_.size()));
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
