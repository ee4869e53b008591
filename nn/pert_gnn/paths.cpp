#include "nn/pert_gnn/paths.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

// Adam moves every parameter at one pace, so these units say how fast and how far each correction goes.
constexpr double kTimeUnit = 0.5;
constexpr double kShiftUnit = 0.5;
constexpr double kQuantileUnit = 15;
constexpr double kBeyondUnit = 2;
constexpr EncodedReading kReadingUnits{0.05, 0.5, 0.5};

// A service starts as one core, the case in which load matters most.
constexpr EncodedReading kFirstCpuWeights{0, 1, 0};
// Corrections to the laws are learned mostly from overload, and would overrate a relief. So below these
// readings they level off, and the first law goes on alone.
constexpr EncodedReading kLowestCorrected{-INFINITY, -0.2, -0.2};
// Queueing widens a time's distribution faster than it moves its mean.
constexpr double kDeviationPull = 1.25;

// These keep every value and gradient finite.
constexpr double kLeastLogVariance = 1e-4;
constexpr double kLargestLogStretch = 5;
constexpr double kShortestPath = 0.01;

std::vector<float> first_weights_of(const Schema& schema) {
  std::vector<float> weights;
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    weights.append_range(is_utilisation(schema, feature) ? kFirstCpuWeights : EncodedReading{});
  }
  const float laws = std::max(std::ranges::fold_left(weights, 0.0F, std::plus()), 1.0F);
  for (float& weight : weights) weight /= laws;
  return weights;
}

// Close enough, from the logistic distribution's.
double normal_quantile(double level) { return std::log(level / (1 - level)) / 1.81; }

// The weighted sum of each part's rows. `values` has a row for each of those and each of the columns.
Tensor sum_by_part(const Tensor& values, const Segments& parts, const Tensor& weights, int64_t columns) {
  const int64_t width = values.shape()[1];
  return reshape(pool(reshape(values, {parts.rows(), columns * width}), parts, Reduction::sum, weights),
                 {parts.count() * columns, width});
}

}  // namespace

PathEncoder::PathEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings) {
  const TensorOptions options = parameters.options();
  const int64_t levels = std::ssize(settings.quantiles);
  const int64_t width = reading_width(settings) * std::ssize(schema.features);
  const int64_t services = std::ssize(schema.catalog.services) + 1;
  by_operation_ = parameters.full("by_operation", {std::ssize(schema.catalog.operations) + 1, kMoments}, 0);
  by_service_ = parameters.full("by_service", {services, width}, 0);
  by_reading_ = parameters.full("by_reading", {width, kMoments}, 0);
  if (schema.has_many_readings)
    beyond_ = parameters.full("beyond", {services, std::ssize(schema.features)}, 0);
  by_quantile_ = parameters.full("by_quantile", {levels}, 0);
  by_api_ = parameters.full("by_api", {schema.api_count() + 1, levels}, 0);

  service_of_operation_ = Index(service_rows(schema.catalog), services, options.device);
  first_weights_ = Tensor::from(first_weights_of(schema), {width}, options);
  const auto for_each_feature = [&](const EncodedReading& values) {
    const auto repeated = std::views::repeat(values, schema.features.size()) | std::views::join;
    return Tensor::from(std::vector(std::from_range, repeated), {width}, options);
  };
  units_ = for_each_feature(kReadingUnits);
  lowest_corrected_ = for_each_feature(kLowestCorrected);
  moment_pulls_ = Tensor::from({1, kDeviationPull}, {kMoments}, options);
  is_variance_ = Tensor::from({0, 1}, {kMoments}, options);
  const std::vector deviations(std::from_range, settings.quantiles | std::views::transform(normal_quantile));
  deviations_ = Tensor::from(deviations, {levels}, options);

  std::vector quantiles(std::from_range, settings.quantiles | std::views::transform(usual_quantile));
  std::vector spreads = {schema.all.log_latency.spread};
  for (const Schema::Api& api : schema.apis) {
    for (const double ms : api.quantiles_ms)
      quantiles.push_back(api.log_latency.standard(log_latency(std::llround(1000 * ms))));
    spreads.push_back(api.log_latency.spread);
  }
  first_quantiles_ = Tensor::from(quantiles, by_api_.shape(), options);
  spreads_ = Tensor::from(spreads, {schema.api_count() + 1, 1}, options);
}

// Those of a log-normal latency with the mixture's mean and variance (Eq. 6). `ends` has each variant's, in
// each column and one more.
Tensor PathEncoder::log_quantiles(const Tensor& ends, const Batch::Graphs& graphs) const {
  const Tensor means = slice(ends, 1, 0, 1);
  const Tensor squares = slice(ends, 1, 1, 2) + means * means;
  const Tensor logs =
      log(sum_by_part(concat({means, squares}, 1), graphs.parts, graphs.weights, graphs.columns + 1));
  const Tensor log_mean = slice(logs, 1, 0, 1);
  const Tensor log_variance = relu(slice(logs, 1, 1, 2) - 2 * log_mean) + kLeastLogVariance;
  return log_mean - log_variance * 0.5 + sqrt(log_variance) * deviations_;
}

// A service can slow a request outside its own spans, as on a shared host. The weights of that grow with the
// square of their parameters, so that they stay near 0 without steady evidence.
Tensor PathEncoder::beyond_spans(const Tensor& readings, const Index& services,
                                 const Batch::Graphs& graphs) const {
  constexpr double kFirstSlope = 0.002;
  const Tensor parameters = gather(beyond_, services);
  const Tensor distances = slice(reshape(readings, {parameters.size(), std::ssize(kReadingUnits)}), 1, 0, 1);
  // Nothing is known of its form, so it levels off outside the usual readings.
  const Tensor of_spans = tanh(reshape(distances, parameters.shape())) * parameters *
                          (abs(parameters) + kFirstSlope) *
                          (slice(graphs.features, 1, kMoments, kPathFeatures) * kBeyondUnit);
  const Tensor of_parts = sum_by_part(of_spans, graphs.rows, graphs.row_counts, graphs.columns);
  return reshape(sum(of_parts, 1), {of_parts.shape()[0], 1});
}

Tensor PathEncoder::shifts(const Batch& batch) const {
  const Batch::Graphs& graphs = batch.graphs[0];
  const auto& [edges, neighbourhoods, segments] = graphs.structure;
  const Tensor readings = slice(graphs.features, 1, kPathFeatures, graphs.features.shape()[1]);
  const Index services = service_of_operation_[graphs.operations];
  const Tensor corrected = maximum(readings, lowest_corrected_) * units_;
  const Tensor by_service = readings * first_weights_ + corrected * gather(by_service_, services);
  const Tensor pulls =
      reshape(sum(by_service, 1), {services.size(), 1}) * moment_pulls_ + matmul(corrected, by_reading_);
  const Tensor stretch = exp(tanh(pulls * (1 / kLargestLogStretch)) * kLargestLogStretch);
  const Tensor usual =
      slice(graphs.features, 1, 0, kMoments) * exp(gather(by_operation_, graphs.operations) * kTimeUnit);

  // Means add up along a path, and so do variances. Both go through with each column's readings, and in a
  // last column without any, so that only their effect is left.
  const int64_t columns = graphs.columns;
  const int64_t rows = graphs.rows.rows();
  const Shape side_by_side{rows, columns * kMoments};
  const Tensor times = reshape(
      concat({reshape(usual * stretch, side_by_side), slice(reshape(usual, side_by_side), 1, 0, kMoments)},
             1),
      {rows * (columns + 1), kMoments});
  const Tensor moments =
      reshape(times * (times * is_variance_ + (1 - is_variance_)), {rows, (columns + 1) * kMoments});
  const Tensor finishes = longest_path(gather(moments, graphs.row_of_node), edges, segments);
  const Tensor ends =
      reshape(gather(finishes, graphs.sinks), {segments.count() * (columns + 1), kMoments}) + kShortestPath;
  const Tensor logs =
      reshape(log_quantiles(ends, graphs), {graphs.parts.count(), columns + 1, deviations_.size()});
  Tensor shifts = reshape(slice(logs, 1, 0, columns) - slice(logs, 1, columns, columns + 1),
                          {batch.apis.size(), deviations_.size()});
  if (beyond_.defined()) shifts = shifts + beyond_spans(readings, services, graphs);
  return shifts * (by_quantile_ * kShiftUnit + 1) / gather(spreads_, batch.apis);
}

Tensor PathEncoder::quantiles(const Batch& batch, const Tensor& shifts) const {
  return gather(first_quantiles_ + by_api_ * kQuantileUnit, batch.apis) + shifts;
}

void PathEncoder::list_tables(NameTables& tables) {
  tables.by_operation.push_back(&by_operation_);
  tables.by_service.push_back(&by_service_);
  if (beyond_.defined()) tables.by_service.push_back(&beyond_);
  tables.services_of_operations.push_back(&service_of_operation_);
}

NamedTensors PathEncoder::constants() const {
  return {{"first_weights", first_weights_},      {"units", units_},     {"moment_pulls", moment_pulls_},
          {"first_quantiles", first_quantiles_},  {"spreads", spreads_}, {"deviations", deviations_},
          {"lowest_corrected", lowest_corrected_}};
}

}  // namespace tailgrad::pert
