#include "ode/fluid/flow_solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tailgrad::fluid {

// A depth-first search puts each row after those that it reads.
FlowSolver::FlowSolver(int32_t size, std::vector<Term> terms)
    : terms_(std::move(terms)), first_term_(size + 1) {
  std::ranges::stable_sort(terms_, {}, &Term::row);
  for (const Term& term : terms_) ++first_term_[term.row + 1];
  std::partial_sum(first_term_.begin(), first_term_.end(), first_term_.begin());

  enum class Seen : uint8_t { never, open, done };
  std::vector<Seen> seen(size);
  std::vector<int32_t> next_term = first_term_, path;
  for (int32_t start = 0; start < size; ++start) {
    if (seen[start] == Seen::never) path.push_back(start);
    while (!path.empty()) {
      const int32_t row = path.back();
      seen[row] = next_term[row] < first_term_[row + 1] ? Seen::open : Seen::done;
      if (seen[row] == Seen::done) {
        order_.push_back(row);
        path.pop_back();
        continue;
      }
      const int32_t column = terms_[next_term[row]++].column;
      has_loops_ = has_loops_ || seen[column] == Seen::open;
      if (seen[column] == Seen::never) path.push_back(column);
    }
  }
}

void FlowSolver::solve(const double* entries, const double* b, double* y) const {
  constexpr int kMostSweeps = 100'000;
  std::fill_n(y, order_.size(), 0);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    double change = 0;
    double size = 0;
    for (const int32_t row : order_) {
      double rest = b[row];
      for (int32_t i = first_term_[row]; i < first_term_[row + 1]; ++i)
        rest -= entries[terms_[i].entry] * y[terms_[i].column];
      rest /= entries[row];
      change += std::abs(rest - y[row]);
      size += std::abs(y[row] = rest);
    }
    if (!has_loops_ || !(change > 1e-14 * size)) return;
  }
  std::fill_n(y, order_.size(), NAN);
}

}  // namespace tailgrad::fluid
