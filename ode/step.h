#pragma once

#include "ode/solve.h"
#include "ode/tableau.h"

namespace tailgrad {

// A point of the solution, with f there.
struct Point {
  double time;
  Tensor state;
  Tensor slope;
};

// One Runge-Kutta step on the tape, from a point to the time `to`.
class RungeKuttaStep {
 public:
  RungeKuttaStep(const Dynamics& f, const Point& from, double to);

  double start() const { return start_; }
  double length() const { return end_.time - start_; }
  const Point& end() const { return end_; }

  // Dense output, at a share of the step's length.
  Tensor state_at(double share) const;

  // The estimated error over the tolerance. It is not finite if the new state is not.
  double error_ratio(const SolveOptions& options) const;

 private:
  Tensor advance(const dormand_prince::Weights& weights) const;

  double start_;
  Tensor initial_;
  std::array<Tensor, dormand_prince::kStages> slopes_;
  Point end_;
};

}  // namespace tailgrad
