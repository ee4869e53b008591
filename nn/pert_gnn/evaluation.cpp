#include "nn/pert_gnn/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "nn/pert_gnn/calibration.h"
#include "nn/pert_gnn/predictor.h"
#include "nn/pert_gnn/readings.h"

namespace tailgrad::pert {
namespace {

// The corrections keep no trace of where they stood this many requests ago.
constexpr int64_t kWarmUpRequests = 30'000;

// For each of the traces' APIs, its number in the schema, or the next one after those.
std::vector<int32_t> api_numbers(const Traces& traces, const Schema& schema) {
  std::vector<int32_t> numbers = match_apis(traces.catalog, schema.catalog);
  for (int32_t next = schema.api_count(); int32_t& number : numbers) {
    if (number < 0) number = next++;
  }
  return numbers;
}

// The requests, after those in the model's memory that are older.
std::vector<Observation> after_memory(const Memory& memory, std::span<const Observation> requests) {
  const int64_t first_us = requests.empty() ? INT64_MAX : requests[0].start_us;
  std::vector history(memory.requests.begin(),
                      std::ranges::lower_bound(memory.requests, first_us, {}, &Observation::start_us));
  history.append_range(requests);
  return history;
}

// What the network makes of some questions about these requests.
struct Answers {
  Answers(const Model& model, std::span<const Observation> requests, std::vector<Question> questions,
          const Metrics& metrics, Predictor& predictor, const Ranks& ranks = Ranks::alone())
      : timeline(after_memory(model.memory, requests), std::move(questions)),
        remembered(metrics.empty() ? as_metrics(model.memory.readings, model.memory.end_us, model.schema)
                                   : Metrics()),
        data(timeline, metrics.empty() ? remembered : metrics, model.schema, model.settings,
             model.network.parameters().options(), ranks),
        outputs(predictor.outputs(data, data.everything(), ranks)) {}

  // With the corrections that the model keeps for the horizon. They hold what its very last request taught,
  // so they are only for later ones.
  std::vector<double> milliseconds(const Model& model, int64_t horizon_us) const {
    const size_t size = Calibration::state_size(model.settings);
    const auto kept = std::span(model.memory.corrections).subspan(nearest_horizon(horizon_us) * size, size);
    const bool later = timeline.questions()[0].start_us > model.memory.end_us;
    return Calibration(model.settings, model.schema, later ? kept : kept.first(0))
        .apply(timeline.questions(), data, outputs);
  }

  Timeline timeline;
  Metrics remembered;
  Dataset data;
  std::vector<float> outputs;
};

// For no gap, where the corrections stood in the end. For each other horizon, what would have been right for
// a sample of the later requests. All are asked in one replay of the history.
std::vector<double> corrections_after(const Model& model, std::span<const Observation> requests,
                                      const Metrics& metrics, const Ranks& ranks) {
  constexpr int64_t kSample = 2000;
  const auto later = requests.subspan(requests.size() * 3 / 5);
  const auto sample =
      later | std::views::stride(1 + std::ssize(later) / kSample) | std::ranges::to<std::vector>();
  std::vector<Question> questions;
  std::vector<size_t> starts = {0};
  for (const int64_t horizon_us : kHorizonsUs) {
    if (horizon_us == 0) {
      questions.append_range(questions_about(requests.last(std::min(std::ssize(requests), kWarmUpRequests))));
    } else if (model.settings.calibrates && horizon_us <= model.schema.horizon_us) {
      questions.append_range(questions_about(sample, horizon_us));
    }
    starts.push_back(questions.size());
  }
  Predictor predictor(model);
  const Answers answers(model, requests, std::move(questions), metrics, predictor, ranks);
  const size_t levels = model.settings.quantiles.size();
  std::vector<double> corrections;
  for (const auto [start, end] : starts | std::views::pairwise) {
    Calibration calibration(model.settings, model.schema);
    const auto outputs = std::span(answers.outputs).subspan(start * levels, (end - start) * levels);
    if (start == 0) {
      calibration.apply(answers.timeline.questions().first(end), answers.data, outputs);
    } else {
      calibration.settle(std::span(answers.data.rows()).subspan(start, end - start), outputs);
    }
    corrections.append_range(calibration.state());
  }
  return corrections;
}

// Counts the requests that the model knows little about.
void note_gaps(Evaluation& evaluation, const Dataset& data, Range range, const Schema& schema) {
  std::set<int32_t> rare;
  for (const Dataset::Row& row : std::span(data.rows()).subspan(range.begin, range.size())) {
    evaluation.stale_requests += row.stale ? 1 : 0;
    if (row.api == schema.api_count()) {
      ++evaluation.unknown_requests;
    } else if (schema.apis[row.api].requests < kFewRequests) {
      rare.insert(row.api);
    }
  }
  for (const int32_t api : rare) {
    evaluation.rare_apis.push_back(schema.catalog.api_service(api) + ' ' + schema.catalog.api_operation(api));
  }
}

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

Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics, int64_t horizon_us) {
  return evaluate_parts(model, traces, metrics, {{0, std::ssize(traces.requests)}}, horizon_us)[0];
}

std::vector<Evaluation> evaluate_parts(const Model& model, const Traces& traces, const Metrics& metrics,
                                       std::initializer_list<Range> ranges, int64_t horizon_us,
                                       const Ranks& ranks) {
  require(!traces.requests.empty(), "there are no requests to score");
  const std::vector<Observation> requests = observations_of(traces, model.schema);
  const int64_t first =
      std::max<int64_t>(std::ranges::min(ranges, {}, &Range::begin).begin - kWarmUpRequests, 0);
  Predictor predictor(model);
  const Answers answers(model, requests, questions_about(std::span(requests).subspan(first), horizon_us),
                        metrics, predictor, ranks);
  const Timeline& timeline = answers.timeline;
  const std::vector<double>& levels = model.settings.quantiles;
  const std::vector<double> ours = answers.milliseconds(model, horizon_us);
  const std::vector<double> constant = constant_baseline(timeline, model.schema);
  const std::vector<double> rolling = rolling_baseline(timeline, model.schema, levels, model.rolling_windows);
  std::vector<Evaluation> evaluations;
  for (const Range scored : ranges) {
    const Range range{scored.begin - first, scored.end - first};
    evaluations.push_back({.range = scored,
                           .horizon_us = horizon_us,
                           .predictions_ms = {ours.begin() + range.begin * std::ssize(levels),
                                              ours.begin() + range.end * std::ssize(levels)},
                           .model = score(timeline, ours, levels, range),
                           .constant = score(timeline, constant, levels, range),
                           .rolling = score(timeline, rolling, levels, range)});
    note_gaps(evaluations.back(), answers.data, range, model.schema);
  }
  return evaluations;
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
  const int64_t end_us = end_of_data(model, traces, metrics);
  Outlook outlook{.time_us = time_us, .horizon_us = std::max<int64_t>(time_us - end_us, 0)};
  for (int32_t api = 0; api < schema.api_count(); ++api) {
    outlook.apis.push_back(
        {schema.catalog.api_service(api), schema.catalog.api_operation(api), schema.apis[api].requests});
  }
  const std::vector<int32_t> numbers = api_numbers(traces, schema);
  for (int32_t api = 0; api < std::ssize(numbers); ++api) {
    if (numbers[api] < schema.api_count()) continue;
    outlook.apis.push_back({traces.catalog.api_service(api), traces.catalog.api_operation(api)});
  }

  // The requests so far bring the horizon's corrections up to date. Then one more of each API starts just
  // after the moment. Data never shows what was under way at its very end, so even that moment is a forecast.
  std::vector<Observation> requests = observations_of(traces, schema);
  std::erase_if(requests, [&](const Observation& one) { return one.start_us > time_us; });
  std::vector<Question> questions =
      questions_about(requests, kHorizonsUs[nearest_horizon(outlook.horizon_us)]);
  const int64_t gap_us = time_us < end_us ? 0 : outlook.horizon_us + 1;
  for (int32_t api = 0; api < std::ssize(outlook.apis); ++api) {
    questions.push_back({{api, std::min(time_us, end_us) + 1 + gap_us, 0}, gap_us});
  }
  Predictor predictor(model);
  const Answers answers(model, requests, std::move(questions), metrics, predictor);
  const std::vector<double> predictions_ms = answers.milliseconds(model, outlook.horizon_us);
  const int64_t count = std::ssize(model.settings.quantiles);
  auto next = predictions_ms.begin() + std::ssize(requests) * count;
  for (Outlook::Api& api : outlook.apis) {
    api.quantiles_ms.assign(next, next + count);
    next += count;
  }
  outlook.stale =
      std::ranges::all_of(answers.data.rows() | std::views::drop(requests.size()), &Dataset::Row::stale);
  outlook.has_readings = answers.data.rows().back().snapshot != Dataset::kNoMetrics;
  return outlook;
}

MixtureError mixture_error(const Model& model, const Traces& traces, const Metrics& metrics,
                           size_t trained_on, const Ranks& ranks) {
  constexpr int64_t kSample = 1000;
  Settings unthinned = model.settings;
  unthinned.mixture_nodes = INT32_MAX;
  Schema whole = learn_schema(traces, trained_on, {}, unthinned);
  Model exact = model;
  exact.schema.catalog = std::move(whole.catalog);
  for (const auto& [api, with_all] : std::views::zip(exact.schema.apis, whole.apis)) {
    api.span = std::move(with_all.span);
    api.pert = std::move(with_all.pert);
  }
  const std::vector<Observation> requests = observations_of(traces, model.schema);
  const auto sample = requests | std::views::stride(1 + (std::ssize(requests) - 1) / kSample) |
                      std::ranges::to<std::vector>();
  const Dataset data(Timeline(requests, questions_about(sample)), metrics, model.schema, model.settings,
                     model.network.parameters().options());
  const std::vector<float> found = Predictor(model).outputs(data, data.everything(), ranks);
  const std::vector<float> expected = Predictor(exact).outputs(data, data.everything(), ranks);
  std::vector<double> errors;
  for (int64_t at = 0; at < std::ssize(found); ++at) {
    const int64_t request = at / std::ssize(model.settings.quantiles);
    errors.push_back(
        std::abs(data.milliseconds(request, found[at]) / data.milliseconds(request, expected[at]) - 1));
  }
  const auto variants = [](const Schema& schema) {
    return std::ssize(schema.catalog.span_variants) + std::ssize(schema.catalog.pert_variants);
  };
  return {.requests = std::ssize(sample),
          .variants = variants(model.schema),
          .exact_variants = variants(exact.schema),
          .mean = std::ranges::fold_left(errors, 0.0, std::plus()) / static_cast<double>(errors.size()),
          .worst = std::ranges::max(errors)};
}

Memory memory_of(const Model& model, const Traces& traces, const Metrics& metrics, const Ranks& ranks) {
  const Schema& schema = model.schema;
  const std::vector<Observation> requests = observations_of(traces, schema);
  const int64_t end_us = end_of_data(model, traces, metrics);
  return {.end_us = end_us,
          .requests = memorable(requests, schema, model.settings),
          .corrections = corrections_after(model, requests, metrics, ranks),
          .readings = readings_before(end_us + 1, metrics, schema)};
}

}  // namespace tailgrad::pert
