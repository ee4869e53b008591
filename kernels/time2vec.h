#pragma once

#include "kernels/views.h"

namespace tailgrad {

// Eq. 8: out [rows, width] from times [rows], frequencies [width] and phases [width].
template <class T>
struct EncodeTimes {
  int64_t rows, width;
  const T *times, *frequencies, *phases;
  T* out;

  void cpu() const;
  void cuda() const;
};

// Only `dtimes` may be null.
template <class T>
struct EncodeTimesBackward {
  EncodeTimes<T> forward;
  const T* dy;
  Output<T> dtimes, dfrequencies, dphases;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
