#pragma once

#include "kernels/views.h"

namespace tailgrad {

// A head must fit in the registers of one warp.
inline constexpr int kMaxHeadWidth = 256;

// What both kinds of attention share. q, k, v and out have heads * head_width columns, one head after
// another. A query's output is the sum of its keys' v, weighted by the softmax of scale * q.k; with no keys
// it is 0.
template <class T>
struct Attention {
  int32_t heads, head_width;
  T scale;
  const T *q, *k, *v;
  T* out;
  // [queries, heads, 2] values from which the back end recomputes the softmax, laid out as it likes. A
  // maximum and a sum take two places, because their log-sum alone loses digits when logits are large.
  T* statistics;
};

// Here no output is null.
template <class T>
struct AttentionGradients {
  const T* dy;
  Output<T> dq, dk, dv;
};

// Each row of `csr` is a query, and its columns are its keys.
template <class T>
struct EdgeAttention {
  Attention<T> attention;
  Csr csr;
  const T* bias = nullptr;  // [edges, heads], added to the scaled logits

  void cpu() const;
  void cuda() const;
};

template <class T>
struct EdgeAttentionBackward {
  EdgeAttention<T> forward;
  Csr transposed;
  AttentionGradients<T> gradients;
  Output<T> dbias;

  void cpu() const;
  void cuda() const;
};

// Each node attends to all nodes of its graph. Graph g has the nodes from offsets[g] to offsets[g + 1].
template <class T>
struct GraphAttention {
  Attention<T> attention;
  int32_t graphs, nodes, largest_graph;
  const int32_t* offsets;

  void cpu() const;
  void cuda() const;
};

template <class T>
struct GraphAttentionBackward {
  GraphAttention<T> forward;
  AttentionGradients<T> gradients;

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
