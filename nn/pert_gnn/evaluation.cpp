#include "nn/pert_gnn/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "nn/pert_gnn/calibration.h"
#include "nn/pert_gnn/predictor.h"

namespace tailgrad::pert {
namespace {

// For each of the traces' APIs, its number in the schema, or the next one after those.
std::vector<int32_t> api_numbers(const Traces& traces, const Schema& schema) {
  std::vector<int32_t> numbers = match_apis(traces.catalog, schema.catalog);
  for (int32_t next = schema.api_count(); int32_t& number : numbers) {
    if (number < 0) number = next++;
  }
  return numbers;
}

// The model's last readings, as if they had been sampled when its data ended.
Metrics remembered_metrics(const Model& model) {
  Metrics::Table table;
  auto reading = model.memory.readings.begin();
  for (const auto& measured : model.schema.measured) {
    for (const std::string& feature : model.schema.features) {
      table[model.schema.catalog.services[measured.service]][feature] =
          MetricSeries({{model.memory.end_us, *reading++}});
    }
  }
  return Metrics(std::move(table));
}

Timeline after_memory(const Memory& memory, std::span<const Observation> requests) {
  const auto later =
      std::ranges::lower_bound(memory.requests, requests[0].start_us, {}, &Observation::start_us);
  return {{memory.requests.begin(), later}, requests};
}

// The network and then the calibration, over some requests.
struct Forecast {
  Forecast(const Model& model, std::span<const Observation> requests, const Metrics& metrics)
      : timeline(after_memory(model.memory, requests)),
        data(timeline, metrics.empty() ? remembered_metrics(model) : metrics, model.schema, model.settings,
             model.network.parameters().options()),
        // The offsets hold what the very last request taught.
        calibration(model.settings, requests[0].start_us > model.memory.end_us ? model.memory.offsets
                                                                               : std::vector<double>()),
        predictions_ms(calibration.apply(timeline, data, Predictor(model).outputs(data, data.everything()))) {
  }

  Timeline timeline;
  Dataset data;
  Calibration calibration;
  std::vector<double> predictions_ms;
};

// Quoted where CSV needs it, and with an apostrophe where a spreadsheet would see a formula.
std::string csv_cell(std::string_view text) {
  std::string cell = !text.empty() && std::string_view("=+-@\t\r").contains(text[0]) ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",;\"\t\r\n") == text.npos ? cell : '"' + cell + '"';
}

}  // namespace

std::vector<Observation> observations_of(const Traces& traces, const Schema& schema) {
  const std::vector<int32_t> numbers = api_numbers(traces, schema);
  std::vector<Observation> observations;
  for (const Request& request : traces.requests) {
    observations.push_back({numbers[request.api], request.start_us, request.latency_us});
  }
  return observations;
}

Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics) {
  return evaluate(model, traces, metrics, {0, std::ssize(traces.requests)});
}

Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics, Range range) {
  require(range.size() > 0, "there are no requests to score");
  const Forecast forecast(model, observations_of(traces, model.schema), metrics);
  const Timeline& timeline = forecast.timeline;
  const std::vector<double>& levels = model.settings.quantiles;
  const auto scored = [&](std::span<const double> all) { return score(timeline, all, levels, range); };
  const auto first = forecast.predictions_ms.begin();
  const auto is_unknown = [&](const Observation& one) { return one.api >= model.schema.api_count(); };
  return {
      .range = range,
      .predictions_ms = {first + range.begin * std::ssize(levels), first + range.end * std::ssize(levels)},
      .model = scored(forecast.predictions_ms),
      .constant = scored(constant_baseline(timeline, model.schema)),
      .rolling = scored(rolling_baseline(timeline, model.schema, levels, model.rolling_windows)),
      .unknown_requests =
          std::ranges::count_if(timeline.requests().subspan(range.begin, range.size()), is_unknown)};
}

std::string predictions_csv(const Evaluation& evaluation, const Traces& traces) {
  std::string csv = "trace_id,service,operation,start_us,latency_ms";
  for (const Score& score : evaluation.model) csv += ',' + quantile_name(score.level) + "_ms";
  const size_t count = evaluation.model.size();
  for (int64_t row = 0; row < evaluation.range.size(); ++row) {
    const Request& request = traces.requests[evaluation.range.begin + row];
    fmt::format_to(std::back_inserter(csv), "\n{},{},{},{},{:.3f},{:.6f}", csv_cell(request.trace_id),
                   csv_cell(traces.catalog.api_service(request.api)),
                   csv_cell(traces.catalog.api_operation(request.api)), request.start_us,
                   request.latency_ms(),
                   fmt::join(std::span(evaluation.predictions_ms).subspan(row * count, count), ","));
  }
  return csv + '\n';
}

int64_t end_of_data(const Model& model, const Traces& traces, const Metrics& metrics) {
  if (!traces.requests.empty()) return std::ranges::max(traces.requests, {}, &Request::end_us).end_us();
  int64_t end_us = model.memory.end_us;
  for (const auto& [service, by_feature] : metrics.by_service()) {
    for (const auto& [feature, series] : by_feature) {
      for (const auto& [time_us, value] : series.changes()) {
        if (!std::isnan(value)) end_us = std::max(end_us, time_us);
      }
    }
  }
  return end_us;
}

Outlook predict(const Model& model, const Traces& traces, const Metrics& metrics, int64_t time_us) {
  const Schema& schema = model.schema;
  Outlook outlook{.time_us = time_us};
  for (int32_t api = 0; api < schema.api_count(); ++api) {
    outlook.apis.push_back(
        {schema.catalog.api_service(api), schema.catalog.api_operation(api), schema.apis[api].requests});
  }
  const std::vector<int32_t> numbers = api_numbers(traces, schema);
  for (int32_t api = 0; api < std::ssize(numbers); ++api) {
    if (numbers[api] < schema.api_count()) continue;
    outlook.apis.push_back({traces.catalog.api_service(api), traces.catalog.api_operation(api)});
  }

  // One more request of each API starts just after the moment.
  std::vector<Observation> requests = observations_of(traces, schema);
  std::erase_if(requests, [&](const Observation& one) { return one.start_us > time_us; });
  const size_t first = requests.size();
  for (int32_t api = 0; api < std::ssize(outlook.apis); ++api) requests.push_back({api, time_us + 1, 0});
  const Forecast forecast(model, requests, metrics);
  const int64_t count = std::ssize(model.settings.quantiles);
  auto next = forecast.predictions_ms.begin() + static_cast<int64_t>(first) * count;
  for (Outlook::Api& api : outlook.apis) {
    api.quantiles_ms.assign(next, next + count);
    next += count;
  }
  outlook.stale = forecast.data.rows().back().stale;
  outlook.has_readings = forecast.data.rows().back().snapshot != Dataset::kNoMetrics;
  return outlook;
}

Memory memory_of(const Model& model, const Traces& traces, const Metrics& metrics) {
  const Schema& schema = model.schema;
  const Forecast forecast(model, observations_of(traces, schema), metrics);
  Memory memory{.end_us = end_of_data(model, traces, metrics),
                .requests = memorable(forecast.timeline, schema, model.settings),
                .offsets = forecast.calibration.offsets()};
  for (const auto& measured : schema.measured) {
    for (const std::string& feature : schema.features) {
      const MetricSeries& series = metrics.series(schema.catalog.services[measured.service], feature);
      memory.readings.push_back(series.before(memory.end_us + 1).value_or(NAN));
    }
  }
  return memory;
}

}  // namespace tailgrad::pert
