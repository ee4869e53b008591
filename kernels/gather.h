#pragma once

#include "kernels/views.h"

namespace tailgrad {

// Row i of out [rows, width] is row ids[i] of `table`. Its gradient is an Aggregate.
template <class T>
struct Gather {
  int64_t rows, width;
  const T* table;
  const int32_t* ids;
  T* out;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
