#pragma once

#include <span>
#include <vector>

namespace tailgrad::fluid {

// A job starts in a phase with the probability `entry`. It moves to the next phase at the rate `onward`, and
// is done at the rate `exit`. Every acyclic phase-type distribution has this form.
struct Phase {
  double entry = 0;
  double onward = 0;
  double exit = 0;
};
using PhaseType = std::vector<Phase>;

double mean_of(const PhaseType& distribution);

// The most likely mixture of Erlang distributions with this many phases in all, by EM for each way of
// sharing them out (Thümmler, Buchholz and Telek's method). It has the samples' mean.
PhaseType fit_phase_type(std::vector<double> samples, int phases);

}  // namespace tailgrad::fluid
