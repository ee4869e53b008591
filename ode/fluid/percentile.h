#pragma once

#include "ode/fluid/measurement.h"
#include "ode/fluid/ude.h"

namespace tailgrad::fluid {

// Eq. 5 at the steady state x: for rising `levels` such as 0.95, the response times [rows, levels].
Tensor fluid_percentiles(const Ude& ude, const Settings& settings, const Tensor& x,
                         std::span<const double> levels);

// Section 3.3: a small network from the replicas' loads to the error of Eq. 5. The error is taken as a
// factor, so that it means the same in any application and a percentile stays positive.
class PercentileCorrection {
 public:
  PercentileCorrection(const Ude& ude, const Parameters& parameters);

  // For steady states x: the share of its time that a request waits for a processor, and each queue's
  // utilisation.
  Tensor inputs_of(const Tensor& x) const;
  // The factors' logarithms [rows, kLevels].
  Tensor operator()(const Tensor& inputs) const;
  // The same for any one level, between the nearest of kLevels.
  Tensor at_level(const Tensor& inputs, double level) const;

  Tensor squared_weights() const;

 private:
  const StateSpace& space_;
  Tensor inverse_processors_;
  EluNetwork network_;
  Tensor linear_;
};

}  // namespace tailgrad::fluid
