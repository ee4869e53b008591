#pragma once

#include "kernels/views.h"

namespace tailgrad {

// Row r of out [csr.rows, width] reduces weights[edge] * x[column] over the row's edges; no edges give 0.
template <class T>
struct Aggregate {
  Reduction reduction;
  Csr csr;
  int64_t width;
  const T* x;
  const T* weights = nullptr;  // null: all 1
  Output<T> out;
  // For a maximum, [csr.rows, width]: the id of the first edge that gave it, or -1.
  int32_t* winners = nullptr;

  void cpu() const;
  void cuda() const;
};

template <class T>
struct AggregateBackward {
  Aggregate<T> forward;
  Csr transposed;
  const T* dy;
  Output<T> dx, dweights;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
