#include "nn/pert_gnn/what_if.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "graph/summary.h"
#include "nn/pert_gnn/predictor.h"
#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

// One place of Readings.
struct Column {
  Column(const Schema& schema, size_t place)
      : measured(schema.measured[place / schema.features.size()]),
        feature(place % schema.features.size()),
        service(schema.catalog.services[measured.service]),
        metric(schema.features[feature]),
        scale(measured.scales[feature]) {}

  const Schema::MeasuredService& measured;
  size_t feature;
  const std::string &service, &metric;
  const Scale& scale;
};

// The places of the series that the model was trained on and that `wanted` accepts.
std::vector<size_t> find_columns(const Schema& schema, FunctionRef<bool(const Column&)> wanted) {
  return std::views::iota(size_t{0}, schema.measured.size() * schema.features.size()) |
         std::views::filter([&](size_t place) {
           const Column column(schema, place);
           return column.scale.spread > 0 && wanted(column);
         }) |
         std::ranges::to<std::vector>();
}

[[noreturn]] void fail_unknown(const Schema& schema, std::string_view what) {
  constexpr size_t kShown = 12;
  require(!schema.features.empty(),
          "the model was trained without metrics, so it cannot say what they change");
  std::vector<std::string> services;
  for (const auto& measured : schema.measured) services.push_back(schema.catalog.services[measured.service]);
  fail("the model has no {}. It has {} for {}", what, first_few(schema.features, kShown),
       first_few(services, kShown));
}

// By API, the gradients of its quantile by each encoded reading, under the reading's place.
using Slopes = std::vector<std::map<size_t, EncodedReading>>;

void add_slopes(Slopes& slopes, const Shard& shard, const Batch::Graphs& graphs, const Model& model) {
  const std::vector<float> gradients = graphs.features.grad().to_vector();
  const std::vector<int32_t> part_of_row = graphs.rows.index().ids().to_vector();
  const size_t features = model.schema.features.size();
  for (const auto& [row, slot] : std::views::enumerate(graphs.slots.ids().to_vector())) {
    if (slot == 0) continue;
    auto& of_api = slopes[shard[part_of_row[row]].api];
    const float* gradient = &gradients[row * graphs.features.shape()[1] + node_feature_count(model.settings)];
    for (size_t feature = 0; feature < features; ++feature) {
      EncodedReading& sums = of_api[(slot - 1) * features + feature];
      for (int64_t part = 0; part < reading_width(model.settings); ++part) sums[part] += *gradient++;
    }
  }
}

std::vector<Driver> drivers_of(const Slopes::value_type& slopes, const Readings& readings,
                               const Model& model) {
  std::vector<Driver> drivers;
  for (const auto& [place, slope] : slopes) {
    const Column column(model.schema, place);
    const double value = readings[place];
    const auto [low, high] = column.measured.ranges[column.feature];
    if (std::isnan(value) || low == high) continue;
    const ReadingEncoder encode(column.scale, model.schema.ceilings[column.feature], model.settings);
    const auto effect_at = [&](double steps) {
      const EncodedReading encoded = encode(value + steps * column.scale.spread);
      return std::inner_product(slope.begin(), slope.end(), encoded.begin(), 0.0);
    };
    drivers.push_back(
        {column.service, column.metric, value, column.scale.spread, effect_at(0.5) - effect_at(-0.5)});
  }
  std::ranges::stable_sort(drivers, std::greater{}, [](const Driver& driver) { return std::abs(driver.ms); });
  return drivers;
}

}  // namespace

Readings readings_at(const Model& model, const Traces& traces, const Metrics& metrics, int64_t time_us) {
  if (metrics.empty()) return model.memory.readings;
  return readings_before(std::min(time_us, end_of_data(model, traces, metrics)) + 1, metrics, model.schema);
}

void set_reading(Readings& readings, const Schema& schema, std::string_view name, double value) {
  const auto places =
      find_columns(schema, [&](const Column& one) { return one.service + '.' + one.metric == name; });
  if (places.empty()) fail_unknown(schema, fmt::format("metric '{}'", name));
  require(places.size() == 1, "'{}' names the metrics of two services", name);
  readings[places[0]] = value;
}

void scale_capacity(Readings& readings, const Schema& schema, std::string_view service, double factor) {
  const auto places = find_columns(
      schema, [&](const Column& one) { return one.service == service && is_cpu_use(one.metric); });
  if (places.empty()) fail_unknown(schema, fmt::format("CPU metric of '{}'", service));
  for (const size_t place : places) {
    require(!std::isnan(readings[place]), "{}.{} has no reading at that time, so it cannot be scaled: set it",
            service, Column(schema, place).metric);
    readings[place] /= factor;
  }
}

std::vector<std::string> extrapolations(const Readings& before, const Readings& after, const Schema& schema) {
  std::vector<std::string> sentences;
  for (const auto& [place, value] : std::views::enumerate(after)) {
    const Column column(schema, place);
    const auto [low, high] = column.measured.ranges[column.feature];
    if (value == before[place] || !(value < low || value > high)) continue;
    sentences.push_back(
        fmt::format("{}.{} at {:.4g} is outside the {:.4g} to {:.4g} that the model was trained on",
                    column.service, column.metric, value, low, high));
  }
  return sentences;
}

std::vector<Response> respond(const Model& model, const Readings& readings, size_t explained) {
  const auto& [settings, schema, trained, rolling_windows, memory] = model;
  const TensorOptions options = trained.parameters().options();
  // A copy, so that the gradients do not end up in the model.
  const Network network = trained.copy(schema, settings, options);
  std::vector<Question> questions;
  for (int32_t api = 0; api < schema.api_count(); ++api) questions.push_back({{api, memory.end_us + 1, 0}});
  const Dataset data(Timeline({}, questions), as_metrics(readings, memory.end_us, schema), schema, settings,
                     options);
  const std::vector<Topology> topologies = topologies_of(schema, settings, options);
  const int64_t levels = std::ssize(settings.quantiles);

  std::vector<Response> responses(questions.size());
  Slopes slopes(questions.size());
  Tape tape;
  for (const Shard& shard :
       shard_parts(whole_parts(data.groups(data.everything()), topologies), topologies, options.device)) {
    tape.clear();
    Batch batch(shard, data, topologies, schema, settings);
    for (Batch::Graphs& graphs : batch.graphs) graphs.features = graphs.features.as_parameter();
    const Tensor outputs = network.from_metrics(batch);
    const std::vector<double> values = outputs.to_vector<double>();
    // APIs share no node, so one backward pass gives the gradients of them all.
    std::vector<double> seeds(values.size());
    for (const auto& [row, part] : std::views::enumerate(shard)) {
      const auto in_ms = [&](double output) {
        return network.paths() ? std::exp(schema.apis[part.api].log_latency.value_of(output))
                               : data.milliseconds(part.api, output);
      };
      std::vector<double>& quantiles = responses[part.api].quantiles_ms;
      quantiles.assign_range(std::span(values).subspan(row * levels, levels) | std::views::transform(in_ms));
      std::ranges::sort(quantiles);
      constexpr double kNudge = 1e-6;
      const double output = values[row * levels + explained];
      seeds[row * levels + explained] = (in_ms(output + kNudge) - in_ms(output)) / kNudge;
    }
    if (schema.features.empty()) continue;
    tape.backward(outputs, Tensor::from(seeds, outputs.shape(), options));
    for (const Batch::Graphs& graphs : batch.graphs) add_slopes(slopes, shard, graphs, model);
  }
  for (const auto& [response, of_api] : std::views::zip(responses, slopes))
    response.drivers = drivers_of(of_api, readings, model);
  return responses;
}

size_t place_of_p95(const Settings& settings) {
  const auto& levels = settings.quantiles;
  return std::ranges::min_element(levels, {}, [](double level) { return std::abs(level - 0.95); }) -
         levels.begin();
}

}  // namespace tailgrad::pert
