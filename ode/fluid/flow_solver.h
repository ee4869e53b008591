#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tailgrad::fluid {

// Solves M y = b for a matrix with the pattern of W or of its transpose. Taken in the order in which jobs
// pass through the phases, M is triangular, and one sweep solves it. Loops in that order take more sweeps,
// which converge because jobs leave.
class FlowSolver {
 public:
  // An entry off the diagonal.
  struct Term {
    int32_t row, column, entry;
  };

  FlowSolver() = default;
  FlowSolver(int32_t size, std::vector<Term> terms);

  // `entries` start with the diagonal. y is NaN if jobs never leave a loop.
  void solve(const double* entries, const double* b, double* y) const;

 private:
  std::vector<Term> terms_;  // By row.
  std::vector<int32_t> first_term_, order_;
  bool has_loops_ = false;
};

}  // namespace tailgrad::fluid
