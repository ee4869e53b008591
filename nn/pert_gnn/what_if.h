#pragma once

#include "nn/pert_gnn/evaluation.h"
#include "nn/pert_gnn/readings.h"

// Questions about the metrics. Recent latency would hide their effect, so these answers do without it.
namespace tailgrad::pert {

// Those in force at that time, or the last ones if it is past the end of the data.
Readings readings_at(const Model& model, const Traces& traces, const Metrics& metrics, int64_t time_us);

// These two fail, saying what the model does know, on a service or metric that it does not.
// `name` is SERVICE.FEATURE, and either part may hold dots.
void set_reading(Readings& readings, const Schema& schema, std::string_view name, double value);
// Divides the service's use of processors, which is what so many times the capacity does.
void scale_capacity(Readings& readings, const Schema& schema, std::string_view service, double factor);

// A sentence for each changed reading that lies outside those that the model was trained on.
std::vector<std::string> extrapolations(const Readings& before, const Readings& after, const Schema& schema);

// What one quantile gains when a reading rises by its usual variation, to first order.
struct Driver {
  std::string service, metric;
  double value, step, ms;
};

struct Response {
  std::vector<double> quantiles_ms;
  std::vector<Driver> drivers;  // The strongest first.
};

// For each of the model's APIs. The drivers are those of the quantile in the place `explained`.
std::vector<Response> respond(const Model& model, const Readings& readings, size_t explained);

// The place of p95 among the model's quantiles, or of the nearest.
size_t place_of_p95(const Settings& settings);

}  // namespace tailgrad::pert
