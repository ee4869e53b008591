#include "nn/pert_gnn/model.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "graph/span_table.h"
#include "nn/model_file.h"
#include "nn/pert_gnn/calibration.h"

namespace tailgrad {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mixture, variants, probabilities)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OwnTimes, means_ms, deviations_ms)

namespace pert {

NLOHMANN_JSON_SERIALIZE_ENUM(Encoder,
                             {{Encoder::kDag, "dag"}, {Encoder::kEdge, "edge"}, {Encoder::kSat, "sat"}})
NLOHMANN_JSON_SERIALIZE_ENUM(HistoryKind,
                             {{HistoryKind::kScales, "scales"}, {HistoryKind::kWindows, "windows"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, quantiles, encoder, alpha, width, heads, layers, hops,
                                   walk_steps, exact_nodes, training_nodes, prediction_nodes,
                                   path_prediction_nodes, mixture_nodes, dense_rows, history, windows,
                                   window_s, time_needs_days, log_latency, calibrates, forecast_share,
                                   uses_time, uses_history, uses_metrics, uses_graph, seed, epochs, patience,
                                   batch_size, group_share, learning_rate, weight_decay, average_epochs,
                                   dropout, history_dropout, metric_dropout, api_dropout, refit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scale, centre, spread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schema::Api, requests, log_latency, quantiles_ms, span, pert)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schema::MeasuredService, service, scales, ranges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schema, apis, all, own, features, ceilings, measured, averages_readings,
                                   has_many_readings, uses_time, first_us, last_us, fresh_us, spacing_us,
                                   horizon_us)

namespace {

using nlohmann::json;

constexpr ModelFormat kFormat{"tailgrad latency model", 1};

// Every time and latency is below 2^53, so float64 holds it exactly.
Tensor as_tensor(const std::vector<Observation>& requests) {
  std::vector<double> values;
  for (const auto& [api, start_us, latency_us] : requests) {
    values.insert(values.end(),
                  {static_cast<double>(api), static_cast<double>(start_us), static_cast<double>(latency_us)});
  }
  return Tensor::from(values, {std::ssize(requests), 3}, {DType::float64});
}

Tensor as_tensor(const std::vector<double>& values) {
  return Tensor::from(values, {std::ssize(values)}, {DType::float64});
}

bool is_time(double value) { return std::abs(value) <= static_cast<double>(kMaxTimeUs); }

// The checksum catches accidents. These checks keep a file that was edited on purpose from being misread.
void check(const Schema& schema, const Settings& settings) {
  require(schema.apis.size() == schema.catalog.apis.size(), "its APIs differ from its catalog's");
  const auto fit = [](const std::vector<double>& values, size_t count) {
    return values.size() == count && std::ranges::all_of(values, [](double value) { return value > 0; });
  };
  const size_t operations = schema.catalog.operations.size();
  require(fit(schema.own.means_ms, operations) && fit(schema.own.deviations_ms, operations) &&
              fit(schema.ceilings, schema.features.size()),
          "its operations' times or its metrics' ceilings do not fit the rest");
  for (int32_t place = 0; place <= schema.api_count(); ++place) {
    const Schema::Api& api = schema.api_or_all(place);
    require(api.quantiles_ms.size() == settings.quantiles.size() && api.log_latency.spread > 0,
            "an API has the wrong number of quantiles, or no spread");
  }
  for (const GraphKind kind : {GraphKind::kSpan, GraphKind::kPert}) {
    const double weight = kind == GraphKind::kSpan ? settings.alpha : 1 - settings.alpha;
    std::set<int32_t> taken;
    for (const Schema::Api& api : schema.apis) {
      const auto& [variants, probabilities] = api.mixture(kind);
      require(variants.empty() == (weight == 0) && variants.size() == probabilities.size(),
              "a mixture is incomplete");
      check_ids(variants, std::ssize(schema.trees(kind)), "the variant");
      for (const int32_t variant : variants)
        require(taken.insert(variant).second, "the variant {} is there twice", variant);
    }
  }
  for (const auto& [service, scales, ranges] : schema.measured) {
    check_ids({&service, 1}, std::ssize(schema.catalog.services), "the service");
    require(scales.size() == schema.features.size() && ranges.size() == scales.size(),
            "a service has the wrong number of metrics");
  }
  require(schema.first_us <= schema.last_us && schema.spacing_us > 0, "it ends before it starts");
  for (const int64_t time_us :
       {schema.first_us, schema.last_us, schema.fresh_us, schema.spacing_us, schema.horizon_us}) {
    require(is_time(static_cast<double>(time_us)), "a time is out of range");
  }
}

std::vector<double> values_of(const TensorFile& file, const std::string& name) {
  require(file.tensors.contains(name), "the tensor {} is missing", name);
  return file.tensors.at(name).to_vector<double>();
}

const std::string& text_of(const TensorFile& file, const std::string& key) {
  require(file.metadata.contains(key), "its metadata has no {}", key);
  return file.metadata.at(key);
}

Memory memory_of(const TensorFile& file, const Schema& schema, const Settings& settings) {
  Memory memory{.end_us = json::parse(text_of(file, "end_us")),
                .corrections = values_of(file, "memory.corrections"),
                .readings = values_of(file, "memory.readings")};
  const std::vector<double> values = values_of(file, "memory.requests");
  require(values.size() % 3 == 0 && std::ranges::all_of(values, is_time) &&
              is_time(static_cast<double>(memory.end_us)) &&
              memory.corrections.size() == kHorizonsUs.size() * Calibration::state_size(settings) &&
              memory.readings.size() == schema.measured.size() * schema.features.size(),
          "its memory does not fit the rest");
  for (size_t at = 0; at < values.size(); at += 3) {
    require(values[at] >= 0 && values[at] < schema.api_count() && values[at + 2] >= 0,
            "it remembers an impossible request");
    memory.requests.push_back({static_cast<int32_t>(values[at]), static_cast<int64_t>(values[at + 1]),
                               static_cast<int64_t>(values[at + 2])});
  }
  return memory;
}

// With untrained weights.
Model model_of(const TensorFile& file) {
  const Settings settings = json::parse(text_of(file, "settings"));
  check(settings);
  Schema schema = json::parse(text_of(file, "schema"));
  schema.catalog = parse_catalog(text_of(file, "catalog"));
  check(schema, settings);
  const std::vector<int> windows = json::parse(text_of(file, "rolling_windows"));
  require(windows.size() == settings.quantiles.size() && std::ranges::min(windows) > 0,
          "its rolling windows do not fit its quantiles");
  return {settings, schema, Network(schema, settings, {}), windows, memory_of(file, schema, settings)};
}

}  // namespace

void Model::move_to(TensorOptions options) { network = network.copy(schema, settings, options); }

std::string serialize(const Settings& settings) { return json(settings).dump(); }

void save(const std::filesystem::path& path, const Model& model) {
  TensorFile file{model.network.parameters().named(),
                  {{"settings", serialize(model.settings)},
                   {"schema", json(model.schema).dump()},
                   {"catalog", serialize(model.schema.catalog)},
                   {"rolling_windows", json(model.rolling_windows).dump()},
                   {"end_us", std::to_string(model.memory.end_us)}}};
  file.tensors["memory.requests"] = as_tensor(model.memory.requests);
  file.tensors["memory.corrections"] = as_tensor(model.memory.corrections);
  file.tensors["memory.readings"] = as_tensor(model.memory.readings);
  save_model(path, kFormat, std::move(file));
}

Model load(const std::filesystem::path& path) {
  const TensorFile file = load_model(path, kFormat);
  Model model = [&] {
    try {
      return model_of(file);
    } catch (const Error& error) {
      fail("{}: the file is damaged: {}", path.string(), error.what());
    } catch (const json::exception&) {
      fail("{}: the file is damaged: its metadata cannot be read", path.string());
    }
  }();
  model.network.parameters().assign(file.tensors, path.string());
  return model;
}

}  // namespace pert
}  // namespace tailgrad
