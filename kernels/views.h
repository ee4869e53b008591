#pragma once

#include <cstdint>

namespace tailgrad {

// Where a kernel puts a result. The first gradient to reach a tensor overwrites and later ones add, which
// saves zeroing and reading the buffer. A backward kernel skips an output whose `data` is null.
template <class T>
struct Output {
  T* data = nullptr;
  bool accumulate = false;
};

// What a few GPU threads walk together: a row, or one piece of a long row.
struct alignas(16) RowTask {
  static constexpr int32_t kWholeRow = -1, kNothing = -2;

  int32_t row = 0, first = 0, last = 0;  // the row and all of its edges
  int32_t slot = kNothing;               // from 0 up, it says which piece
};

// Edges grouped by one of their ends. Row r owns the positions from offsets[r] to offsets[r + 1], in rising
// order of edge id. Values that belong to edges, such as weights, are always indexed by edge id.
struct Csr {
  int32_t rows = 0;
  int32_t edges = 0;
  int32_t max_degree = 0;  // an upper bound
  const int32_t* offsets = nullptr;
  const int32_t* columns = nullptr;  // by position: the edge's other end
  const int32_t* edge_ids = nullptr;
  const RowTask* schedule = nullptr;  // optional: see kernels/cuda/schedule.h
};

// A maximum is NaN if any of its terms is.
enum class Reduction : uint8_t { sum, mean, max };

}  // namespace tailgrad
