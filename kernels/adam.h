#pragma once

#include <cmath>
#include <cstdint>

namespace tailgrad {

struct AdamSettings {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  // decoupled, as in AdamW
};

// The settings as one step uses them, with the corrections for the moments' start at zero.
template <class T>
struct AdamRates {
  double beta1, beta2;
  T epsilon, decay, step, spread_correction;
};

// One step of Adam on `size` values, in place.
template <class T>
struct AdamStep {
  AdamSettings settings;
  int64_t size;
  // This step's number, from 1. It lives on the device so that a replayed step can count on.
  const T* step_number;
  const T* gradients;
  T *values, *means, *squares;
  // If set, the gradients are only those of these distinct rows of the other three, which are `width` wide.
  const int32_t* rows = nullptr;
  int64_t width = 1;

  constexpr AdamRates<T> rates() const {
    const double number = *step_number;
    return {.beta1 = settings.beta1,
            .beta2 = settings.beta2,
            .epsilon = static_cast<T>(settings.epsilon),
            .decay = static_cast<T>(1 - settings.learning_rate * settings.weight_decay),
            .step = static_cast<T>(settings.learning_rate / (1 - std::pow(settings.beta1, number))),
            .spread_correction = static_cast<T>(1 / std::sqrt(1 - std::pow(settings.beta2, number)))};
  }

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
