#pragma once

#include "kernels/views.h"

namespace tailgrad {

// out = (x - mean) / sqrt(variance + epsilon) * gain + bias, for each row of x [rows, width].
template <class T>
struct NormalizeRows {
  int64_t rows, width;
  T epsilon;
  const T *x, *gain, *bias;
  T* out;
  T* statistics;  // [rows, 2]: the mean, and 1 / sqrt(variance + epsilon)

  void cpu() const;
  void cuda() const;
};

// Here no output is null.
template <class T>
struct NormalizeRowsBackward {
  NormalizeRows<T> forward;
  const T* dy;
  Output<T> dx, dgain, dbias;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
