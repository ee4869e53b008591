#pragma once

#include "kernels/views.h"

namespace tailgrad {

// Reduces the middle axis of x [outer, count, inner] to out [outer, inner]. A mean or maximum has count > 0.
template <class T>
struct Reduce {
  Reduction reduction;
  int64_t outer, count, inner;
  const T* x;
  Output<T> out;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
