#pragma once

#include "kernels/views.h"

namespace tailgrad {

// out [edges, heads] is the softmax of `logits` over the edges of each row, head by head.
template <class T>
struct SegmentSoftmax {
  Csr csr;
  int64_t heads;
  const T* logits;
  T* out;

  void cpu() const;
  void cuda() const;
};

template <class T>
struct SegmentSoftmaxBackward {
  SegmentSoftmax<T> forward;
  const T* dy;
  Output<T> dlogits;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
