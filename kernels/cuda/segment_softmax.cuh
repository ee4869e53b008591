#pragma once

#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/slice.cuh"
#include "kernels/segment_softmax.h"

// A thread takes four heads of a row. It walks the edges twice, and the second time finds them in the cache.
namespace tailgrad::cuda {

inline constexpr int kHeadsPerThread = 4;

template <class T, int kVector>
struct SoftmaxOfEdges {
  using Arguments = SegmentSoftmax<T>;
  using Term = std::array<T, kHeadsPerThread>;
  using State = std::array<OnlineSoftmax<T>, kHeadsPerThread>;
  static constexpr int kInFlight = 2;

  const Arguments& in;
  Slice<kHeadsPerThread, kVector> slice;

  __device__ SoftmaxOfEdges(const Arguments& arguments, Place at)
      : in(arguments), slice{static_cast<int32_t>(in.heads), at.lane, at.lanes} {}

  __device__ Term fetch(Edge edge) const { return slice.load(in.logits + edge.id * in.heads); }
  __device__ void add(State& state, const Term& logits, Edge) const {
#pragma unroll
    for (int i = 0; i < kHeadsPerThread; ++i) state[i].add(logits[i]);
  }
  __device__ void merge(State& state, const State& later) const {
#pragma unroll
    for (int i = 0; i < kHeadsPerThread; ++i) state[i].merge(later[i]);
  }
  __device__ void revisit(const State& state, Edge edge) const {
    Term values = fetch(edge);
#pragma unroll
    for (int i = 0; i < kHeadsPerThread; ++i) values[i] = state[i].probability(values[i]);
    slice.store(in.out + edge.id * in.heads, values);
  }
};

// dlogit = p * (dy - the row's mean of dy under p).
template <class T, int kVector>
struct SoftmaxOfEdgesBackward {
  using Arguments = SegmentSoftmaxBackward<T>;
  using State = std::array<T, kHeadsPerThread>;
  struct Term {
    State p, dy;
  };
  static constexpr int kInFlight = 2;

  const Arguments& in;
  int64_t heads;
  Slice<kHeadsPerThread, kVector> slice;

  __device__ SoftmaxOfEdgesBackward(const Arguments& arguments, Place at)
      : in(arguments), heads(in.forward.heads), slice{static_cast<int32_t>(heads), at.lane, at.lanes} {}

  __device__ Term fetch(Edge edge) const {
    return {slice.load(in.forward.out + edge.id * heads), slice.load(in.dy + edge.id * heads)};
  }
  __device__ void add(State& mean, const Term& term, Edge) const {
#pragma unroll
    for (int i = 0; i < kHeadsPerThread; ++i) mean[i] = MulAdd(term.p[i], term.dy[i], mean[i]);
  }
  __device__ void merge(State& mean, const State& later) const { add_scaled(mean, T{1}, later); }
  __device__ void revisit(const State& mean, Edge edge) const {
    Term term = fetch(edge);
#pragma unroll
    for (int i = 0; i < kHeadsPerThread; ++i) term.p[i] *= term.dy[i] - mean[i];
    slice.put(in.dlogits, edge.id * heads, term.p);
  }
};

}  // namespace tailgrad::cuda
