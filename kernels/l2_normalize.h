#pragma once

#include <cmath>

#include "base/threads.h"
#include "kernels/views.h"

// The book's example of a new op, so its CPU code is plain loops in this header.
namespace tailgrad {

// y = x / sqrt(x.x + epsilon), for each row of x [rows, width].
template <class T>
struct L2Normalize {
  int64_t rows, width;
  T epsilon;
  const T* x;
  T* y;
  T* scales;  // by row: 1 / sqrt(x.x + epsilon)

  void cpu() const {
    for_each_row([&](int64_t row, int64_t first, int64_t last) {
      double squares = 0;
      for (int64_t at = first; at < last; ++at) squares += x[at] * x[at];
      scales[row] = static_cast<T>(1 / std::sqrt(squares + epsilon));
      for (int64_t at = first; at < last; ++at) y[at] = x[at] * scales[row];
    });
  }
  void cuda() const;

  void for_each_row(const auto& body) const {
    constexpr int64_t kValuesWorthAThread = 1 << 14;
    parallel_for(rows, kValuesWorthAThread / (width + 1), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) body(row, row * width, (row + 1) * width);
    });
  }
};

// dx = (dy - y (y.dy)) * scale.
template <class T>
struct L2NormalizeBackward {
  L2Normalize<T> forward;
  const T* dy;
  Output<T> dx;

  void cpu() const {
    forward.for_each_row([&](int64_t row, int64_t first, int64_t last) {
      double along = 0;
      for (int64_t at = first; at < last; ++at) along += forward.y[at] * dy[at];
      for (int64_t at = first; at < last; ++at) {
        const T across = dy[at] - forward.y[at] * static_cast<T>(along);
        dx.data[at] = (dx.accumulate ? dx.data[at] : 0) + across * forward.scales[row];
      }
    });
  }
  void cuda() const;
};

}  // namespace tailgrad
