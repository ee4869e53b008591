#pragma once

#include "ode/fluid/columns.h"
#include "ode/fluid/field_kernel.h"
#include "ode/fluid/flow_solver.h"
#include "ode/fluid/network.h"

namespace tailgrad::fluid {

// Settings on the tape: rate [rows, 1] and shares [rows, shares].
struct Settings {
  static Settings of(std::span<const Setting> settings, Device device);
  int64_t rows() const { return rate.shape()[0]; }

  Tensor rate;
  Tensor shares;
};

// Eq. 2 at some settings: the entries of W [rows, entries] and A * lambda [rows, phases].
struct Rates {
  Tensor entries;
  Tensor inflow;
};

// A network's phases, and the pattern of W = Psi + B P A^T among them. The entries are each phase's diagonal,
// then the rate into each phase from the one before it, then the links that routes make.
struct StateSpace {
  StateSpace(const Network& network, Device device);

  int32_t phases() const { return class_of.size(); }
  Device device() const { return class_of.device(); }

  Rates rates_at(const Settings& settings) const;
  // Eq. 3, for each phase.
  Tensor processor_share(const Tensor& x) const;
  // Eq. 4.
  Tensor class_populations(const Tensor& x) const { return sum_columns(x, class_of); }
  Tensor queue_populations(const Tensor& x) const { return sum_columns(x, queue_of); }

  // What each flow of W, and each exit, does to the phases: for values [rows, flows], [rows, phases].
  int32_t flow_count() const { return flow_of_end.range(); }
  Tensor apply_flows(const Tensor& values) const;

  Index class_of, queue_of;  // By phase. A queue's phases are adjacent.
  Index sources, targets;    // By entry.
  Tensor leave_rates;        // [1, phases]
  Tensor awaited;            // [1, phases], 1 or 0
  Tensor followed;           // [1, entries]: 0 where a route forks
  FieldPattern pattern;
  FlowSolver downstream, upstream;  // For W^T and for W.

 private:
  Tensor branch_probabilities(const Settings& settings) const;

  Index share_of_branch, route_of_branch, branch_of_entry, branch_of_arrival, target_of_arrival;
  Tensor affinities, entry_factors, arrival_factors;
  Tensor inverse_processors, smoothing, shared;  // [1, queues]
  Index flow_of_end, phase_of_end;
  Tensor sign_of_end;
};

}  // namespace tailgrad::fluid
