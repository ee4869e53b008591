#pragma once

#include "nn/pert_gnn/model.h"
#include "nn/pert_gnn/scoring.h"

namespace tailgrad::pert {

// An API that was trained on fewer requests gets rough figures.
inline constexpr int64_t kFewRequests = 50;

// A model and the baselines, side by side on some of the requests of a Traces.
struct Evaluation {
  Range range;
  int64_t horizon_us = 0;
  std::vector<double> predictions_ms;  // [range.size(), quantiles]
  std::vector<Score> model, constant, rolling;
  int64_t unknown_requests = 0;        // Of APIs that the model was not trained on.
  int64_t stale_requests = 0;          // Predicted without any history.
  std::vector<std::string> rare_apis;  // Those of the scored requests that it knows little of.
};

// Predicts each request from what was known `horizon_us` before it started. What the model remembers counts
// as known, as far as it is older than these traces. Empty metrics stand for the readings that it remembers.
Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics, int64_t horizon_us = 0);
// The same predictions, with each of the ranges scored on its own.
std::vector<Evaluation> evaluate_parts(const Model& model, const Traces& traces, const Metrics& metrics,
                                       std::initializer_list<Range> ranges, int64_t horizon_us = 0,
                                       const Ranks& ranks = Ranks::alone());

// One row a scored request.
std::string predictions_csv(const Evaluation& evaluation, const Traces& traces);

// What a request of each API would see if it started at one moment.
struct Outlook {
  struct Api {
    std::string service;
    std::string operation;
    int64_t trained_on = 0;  // Requests.
    std::vector<double> quantiles_ms;
  };

  int64_t time_us = 0;
  int64_t horizon_us = 0;     // Since the end of the data.
  bool stale = false;         // The history was too old to be used.
  bool has_readings = false;  // Some metric was in force.
  std::vector<Api> apis;      // The model's, then any new in the traces.
};

// When the last of these requests ends, or if there are none, when the model's data or these metrics end.
int64_t end_of_data(const Model& model, const Traces& traces, const Metrics& metrics);

// Uses only what had been seen by `time_us`, and past the end of the data it is a forecast.
// The traces and the metrics may be empty.
Outlook predict(const Model& model, const Traces& traces, const Metrics& metrics, int64_t time_us);

// What a model that was trained on these should remember of them.
Memory memory_of(const Model& model, const Traces& traces, const Metrics& metrics,
                 const Ranks& ranks = Ranks::alone());

// How far the network's predictions are from those with the exact sum of Eq. 6, as a fraction of those.
struct MixtureError {
  int64_t requests = 0;
  int64_t variants = 0, exact_variants = 0;
  double mean = 0, worst = 0;  // Over the requests and quantiles.
};

// On an even sample of the requests, for a model that was trained on the first `trained_on` of them.
MixtureError mixture_error(const Model& model, const Traces& traces, const Metrics& metrics,
                           size_t trained_on, const Ranks& ranks = Ranks::alone());

// The requests with their APIs numbered as the schema's are.
std::vector<Observation> observations_of(const Traces& traces, const Schema& schema);

}  // namespace tailgrad::pert
