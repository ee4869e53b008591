#pragma once

#include "nn/pert_gnn/model.h"
#include "nn/pert_gnn/scoring.h"

namespace tailgrad::pert {

// A model and the baselines, side by side on some of the requests of a Traces.
struct Evaluation {
  Range range;
  std::vector<double> predictions_ms;  // [range.size(), quantiles]
  std::vector<Score> model, constant, rolling;
  int64_t unknown_requests = 0;  // Of APIs that the model was not trained on.
};

// Predicts each request from what was known when it started. What the model remembers counts as known, as
// far as it is older than these traces. Empty metrics stand for the readings that it remembers.
Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics);
// The same predictions, with only `range` scored.
Evaluation evaluate(const Model& model, const Traces& traces, const Metrics& metrics, Range range);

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
  bool stale = false;         // No request had finished lately, so the history was not used.
  bool has_readings = false;  // Some metric was in force.
  std::vector<Api> apis;      // The model's, then any new in the traces.
};

// When the last of these requests ends, or if there are none, when the model's data or these metrics end.
int64_t end_of_data(const Model& model, const Traces& traces, const Metrics& metrics);

// Uses only what had been seen by `time_us`. The traces and the metrics may be empty.
Outlook predict(const Model& model, const Traces& traces, const Metrics& metrics, int64_t time_us);

// What a model that was trained on these should remember of them.
Memory memory_of(const Model& model, const Traces& traces, const Metrics& metrics);

// The requests with their APIs numbered as the schema's are.
std::vector<Observation> observations_of(const Traces& traces, const Schema& schema);

}  // namespace tailgrad::pert
