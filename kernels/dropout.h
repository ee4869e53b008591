#pragma once

#include "base/random.h"
#include "kernels/views.h"

namespace tailgrad {

// out = x * scale where dropout_bits(row_seed(row), column) >= threshold, and x * 0 elsewhere. The mask is
// recomputed, so the same kernel on the gradient is the backward pass.
template <class T>
struct Dropout {
  int64_t rows, width;
  uint32_t threshold;
  T scale;
  uint64_t seed;
  const uint32_t* row_keys;  // null: the rows' numbers
  const T* x;
  Output<T> out;

  constexpr uint32_t row_seed(int64_t row) const {
    return static_cast<uint32_t>(scramble(seed + (row_keys != nullptr ? row_keys[row] : row)));
  }

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
