#pragma once

#include "nn/pert_gnn/batch.h"

namespace tailgrad::pert {

// Where a network keeps its parameters that have a row for each operation or each service, and its copies of
// service_rows().
struct NameTables {
  std::vector<Tensor*> by_operation, by_service;
  std::vector<Index*> services_of_operations;
};

// The DAG encoder. A span takes its measured time of its own, stretched by its service's readings, and a
// request takes the longest path through its PERT graph.
//
// Services' loads rise and fall together, so latency alone cannot tell which of them makes a request slow.
// The measured times can, and what is learned here are corrections to them and to the laws of queueing.
class PathEncoder {
 public:
  PathEncoder(const Parameters& parameters, const Schema& schema, const Settings& settings);

  // [parts, quantiles]: how far the readings move each log latency, on its API's scale.
  Tensor shifts(const Batch& batch) const;
  // The quantiles themselves, on that scale.
  Tensor quantiles(const Batch& batch, const Tensor& shifts) const;

  void list_tables(NameTables& tables);
  // For another implementation to repeat it.
  NamedTensors constants() const;

 private:
  Tensor beyond_spans(const Tensor& readings, const Index& services, const Batch::Graphs& graphs) const;
  Tensor log_quantiles(const Tensor& ends, const Batch::Graphs& graphs) const;

  // The corrections, which start at 0.
  Tensor by_operation_;  // To the logs of its time's mean and deviation.
  Tensor by_service_;    // To the weights of its encoded readings.
  Tensor by_reading_;    // To those of all services, for the mean and the deviation.
  Tensor beyond_;        // To the whole request, from a service's readings, if there are many.
  Tensor by_quantile_;   // To the size of its shift.
  Tensor by_api_;        // To its quantiles at the usual readings.

  Index service_of_operation_;
  Tensor first_weights_, units_, lowest_corrected_, moment_pulls_, is_variance_, first_quantiles_, spreads_,
      deviations_;
};

}  // namespace tailgrad::pert
