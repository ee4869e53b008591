#pragma once

#include "kernels/views.h"

namespace tailgrad {

// A row's state and gates must fit in a GPU block's shared memory.
inline constexpr int kMaxLstmWidth = 512;

// Runs an LSTM from a zero state over x [batch, steps, inputs], and leaves the last hidden state in
// out [batch, hidden]. A step's gate sums are the joined row [hidden state, input, 1] times
// weights [hidden + inputs + 1, 4 * hidden], in the order input, forget, candidate, output. steps, hidden >
// 0.
template <class T>
struct LstmSequence {
  int64_t batch, steps, inputs, hidden;
  const T *x, *weights;
  T* out;
  T* saved;  // saved_size() values for the backward pass, laid out as the back end likes; null: not needed

  constexpr int64_t joined_width() const { return hidden + inputs + 1; }

  // Each step's joined row, gates and cell, with room to pad them to whole vectors.
  constexpr int64_t saved_size() const {
    const auto padded = [](int64_t width) { return (width + 15) / 16 * 16; };
    return batch * steps * (padded(hidden) + padded(inputs + 1) + 5 * padded(hidden));
  }

  void cpu() const;
  void cuda() const;
};

// Leaves `saved` as it is, since a tape may be run backward more than once.
template <class T>
struct LstmSequenceBackward {
  LstmSequence<T> forward;
  const T* dy;
  Output<T> dx, dweights;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
