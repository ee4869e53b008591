#pragma once

#include "kernels/views.h"

namespace tailgrad {

// out [m, n] = a [m, k] times b [k, n], plus `bias` [n] if there is one, then ReLU if asked for. A transposed
// factor is stored the other way round. `bias` and `relu` are only used with an output that overwrites.
template <class T>
struct Gemm {
  int64_t m, n, k;
  const T* a;
  bool transpose_a = false;
  const T* b;
  bool transpose_b = false;
  Output<T> out;
  const T* bias = nullptr;
  bool relu = false;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
