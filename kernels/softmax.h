#pragma once

#include "kernels/views.h"

namespace tailgrad {

// The softmax of each row of x [rows, width], or its logarithm.
template <class T>
struct Softmax {
  int64_t rows, width;
  bool logarithm;
  const T* x;
  T* out;

  void cpu() const;
  void cuda() const;
};

template <class T>
struct SoftmaxBackward {
  Softmax<T> forward;
  const T* dy;
  Output<T> dx;

  void cpu() const;
  void cuda() const;
};

// losses[r] = -log softmax(x[r])[labels[r]], and slopes [rows, width] holds each loss's derivative by its
// row.
template <class T>
struct CrossEntropy {
  int64_t rows, width;
  const T* x;
  const int32_t* labels;
  T *losses, *slopes;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
