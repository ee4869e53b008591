#pragma once

#include "ode/fluid/elu_network.h"
#include "ode/fluid/settle.h"
#include "ode/fluid/variant.h"

namespace tailgrad::fluid {

// By itself it takes Newton's method for a large model, where that can be used, and RK45 otherwise.
enum class Solver : uint8_t { automatic, rk45, newton };

// The fluid model with a network for the dynamics that it misses (Eq. 6). It must outlive the tapes that use
// it.
class Ude {
 public:
  // `gain` is EluNetwork's.
  Ude(Network network, Variant variant, const Parameters& parameters, double gain = 0);
  Ude(const Ude&) = delete;
  Ude& operator=(const Ude&) = delete;

  const Network& network() const { return network_; }
  const StateSpace& space() const { return space_; }
  Variant variant() const { return variant_; }
  // At the base setting, without waiting.
  double mean_latency() const { return mean_latency_; }

  // The right-hand side, in seconds.
  Field field(const Settings& settings) const;
  // x*. The variant nn has no fluid model to settle it, and is read after a fixed time. Where Newton's
  // method finds no root, RK45 is tried.
  SteadyState steady_state(const Settings& settings, const Patience& patience,
                           Solver solver = Solver::automatic) const;

  // Eq. 2's rates, at the learned speeds.
  Rates rates(const Settings& settings) const;
  // Of each queue's processors, the share that one setting needs. At 1 the queue is overloaded.
  std::vector<double> utilisations(const Setting& setting) const;

  // What regularisation holds down.
  Tensor squared_weights() const;

  // The network takes x / state_unit() and inputs_of(). in_phases() of its outputs is added to dx/dt.
  double state_unit() const { return network_.base.rate * mean_latency_; }
  Tensor inputs_of(const Settings& settings) const;
  Tensor in_phases(const Tensor& outputs) const;

 private:
  Tensor paces(const Settings& settings) const;
  Tensor class_speeds(const Settings& settings) const;

  Network network_;
  Variant variant_;
  StateSpace space_;
  double mean_latency_ = 0;
  Tensor base_shares_;
  Index input_shares_;  // All but each group's last, which the others imply.
  EluNetwork correction_;

  // For fluid-speed. A class's queue has about the utilisation rate * share * unit_load.
  Index share_of_class_, queue_of_class_;
  Tensor unit_loads_, base_loads_;
  Tensor slowing_;
};

}  // namespace tailgrad::fluid
