#pragma once

#include "kernels/views.h"

namespace tailgrad {

// Row i of out [rows, width] is row ids[i] of `table`. Its gradient is an Aggregate, or a Scatter.
template <class T>
struct Gather {
  int64_t rows, width;
  const T* table;
  const int32_t* ids;
  T* out;

  void cpu() const;
  void cuda() const;
};

// Row ids[i] of out [range, width] gets row i of x [rows, width] added, in order and on one thread.
template <class T>
struct Scatter {
  int64_t rows, range, width;
  const T* x;
  const int32_t* ids;
  Output<T> out;

  void cpu() const;
};

}  // namespace tailgrad
