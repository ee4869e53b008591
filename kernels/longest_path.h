#pragma once

#include "kernels/views.h"

namespace tailgrad {

// A node starts at the log-sum-exp of its predecessors' finishes, or at 0 if it has none, and finishes its
// duration later. Its predecessors are the earlier nodes of its own graph that have an edge to it, so one
// walk in the nodes' order does all. Every array is [nodes, width], and each column is a problem of its own.
template <class T>
struct LongestPath {
  Csr incoming;
  int32_t graphs;
  const int32_t* offsets;  // of each graph's nodes
  int64_t width;
  const T* durations;
  T *starts, *finishes;

  void cpu() const;
  void cuda() const;
};

// Walks back. A node passes its gradient on to each predecessor by exp(that one's finish - its own start).
template <class T>
struct LongestPathBackward {
  LongestPath<T> forward;
  Csr outgoing;
  const T* dy;
  T* totals;  // scratch, for each node's own gradient and all that is passed to it
  Output<T> ddurations;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
