#pragma once

#include "kernels/attention.h"
#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/slice.cuh"

// A group of lanes takes one head of one row, eight columns a lane, and adds up dot products by shuffles.
// The forward pass is one walk with an online softmax. The backward pass walks by target for dq and then by
// source for dk and dv, and keeps two numbers for each edge and head in between.
namespace tailgrad::cuda {

inline constexpr int kHeadSlice = kMaxHeadWidth / kWarp;

constexpr int lanes_of_head(int32_t head_width) {
  return power_of_two(ceil_div(head_width, kHeadSlice), kWarp);
}

template <class T, int kVector>
struct HeadLanes {
  using Values = std::array<T, kHeadSlice>;

  int32_t heads, head;
  Slice<kHeadSlice, kVector> slice;

  __device__ HeadLanes(const Attention<T>& attention, Place at)
      : heads(attention.heads),
        head(at.lane / (at.lanes / heads)),
        slice{attention.head_width, at.lane % (at.lanes / heads), at.lanes / heads} {}

  __device__ bool leads() const { return slice.lane == 0; }
  // This head's index in an array [nodes or edges, heads].
  __device__ int64_t of(int32_t item) const { return int64_t{item} * heads + head; }
  __device__ Values load(const T* matrix, int32_t row) const {
    return slice.load(matrix + of(row) * slice.width);
  }
  __device__ void put(Output<T> out, int32_t row, const Values& values) const {
    slice.put(out, of(row) * slice.width, values);
  }
  __device__ T whole_dot(const Values& a, const Values& b) const {
    return sum_across_lanes(dot(a, b), slice.lanes);
  }
};

// What the two walks by target share.
template <class T, int kVector>
struct Query {
  using Values = std::array<T, kHeadSlice>;
  struct Key {
    Values k, v;
    T bias;
  };

  const EdgeAttention<T>& forward;
  Place place;
  HeadLanes<T, kVector> lanes;
  Values q;

  __device__ Query(const EdgeAttention<T>& kernel, Place at)
      : forward(kernel), place(at), lanes(kernel.attention, at), q(lanes.load(kernel.attention.q, at.row)) {}

  __device__ Key key(Edge edge) const {
    return {lanes.load(forward.attention.k, edge.column), lanes.load(forward.attention.v, edge.column),
            forward.bias != nullptr ? forward.bias[lanes.of(edge.id)] : 0};
  }
  __device__ T logit(const Key& key) const {
    return MulAdd(lanes.whole_dot(q, key.k), forward.attention.scale, key.bias);
  }
  __device__ OnlineSoftmax<T>& softmax() const {
    return reinterpret_cast<OnlineSoftmax<T>*>(forward.attention.statistics)[lanes.of(place.row)];
  }
};

template <class T, int kVector>
struct AttendToEdges {
  using Arguments = EdgeAttention<T>;
  static constexpr int kInFlight = 1;
  struct State {
    std::array<T, kHeadSlice> sum;
    OnlineSoftmax<T> softmax;
  };
  struct Term {
    typename Query<T, kVector>::Key key;
    T logit;
  };

  Query<T, kVector> query;

  __device__ AttendToEdges(const Arguments& arguments, Place at) : query(arguments, at) {}

  __device__ Term fetch(Edge edge) const { return {query.key(edge), 0}; }
  __device__ void share(Term& term) const { term.logit = query.logit(term.key); }
  __device__ void add(State& state, const Term& term, Edge) const {
    merge(state, {term.key.v, {term.logit, 1}});
  }
  __device__ void merge(State& state, const State& later) const {
    const auto factors = state.softmax.merge(later.softmax);
    state.sum = scaled(state.sum, factors.own);
    add_scaled(state.sum, factors.other, later.sum);
  }
  __device__ void finish(const State& state) const {
    const T factor = query.place.degree > 0 ? 1 / state.softmax.sum : 0;
    query.lanes.put({query.forward.attention.out}, query.place.row, scaled(state.sum, factor));
    if (query.lanes.leads()) query.softmax() = state.softmax;
  }
};

template <class T>
struct alignas(2 * sizeof(T)) EdgeSlope {
  T p, dp;  // the edge's attention weight and that weight's gradient
};

template <class T>
struct EdgeGradients {
  EdgeAttentionBackward<T> kernel;
  EdgeSlope<T>* slopes;  // [edges, heads]
  T* mean_dp;            // [targets, heads], under p
};

// dq is the sum of p * (dp - mean dp) * k. Summing its two parts apart needs neither a second walk nor the
// forward pass's output.
template <class T, int kVector>
struct QueryGradient {
  using Arguments = EdgeGradients<T>;
  using Values = std::array<T, kHeadSlice>;
  static constexpr int kInFlight = 1;
  struct State {
    Values p_dp_k, p_k;
    T p_dp;
  };
  struct Term {
    typename Query<T, kVector>::Key key;
    T logit, dp;
  };

  const Arguments& in;
  Query<T, kVector> query;
  Values dy;
  OnlineSoftmax<T> softmax;

  __device__ QueryGradient(const Arguments& arguments, Place at)
      : in(arguments),
        query(in.kernel.forward, at),
        dy(query.lanes.load(in.kernel.gradients.dy, at.row)),
        softmax(query.softmax()) {}

  __device__ Term fetch(Edge edge) const { return {query.key(edge), 0, 0}; }
  __device__ void share(Term& term) const {
    term.logit = query.logit(term.key);
    term.dp = query.lanes.whole_dot(dy, term.key.v);
  }
  __device__ void add(State& state, const Term& term, Edge edge) const {
    const T p = softmax.probability(term.logit);
    add_scaled(state.p_dp_k, p * term.dp, term.key.k);
    add_scaled(state.p_k, p, term.key.k);
    state.p_dp = MulAdd(p, term.dp, state.p_dp);
    if (query.lanes.leads()) in.slopes[query.lanes.of(edge.id)] = {p, term.dp};
  }
  __device__ void merge(State& state, const State& later) const {
    add_scaled(state.p_dp_k, T{1}, later.p_dp_k);
    add_scaled(state.p_k, T{1}, later.p_k);
    state.p_dp += later.p_dp;
  }
  __device__ void finish(State state) const {
    add_scaled(state.p_dp_k, -state.p_dp, state.p_k);
    query.lanes.put(in.kernel.gradients.dq, query.place.row,
                    scaled(state.p_dp_k, query.forward.attention.scale));
    if (query.lanes.leads()) in.mean_dp[query.lanes.of(query.place.row)] = state.p_dp;
  }
};

// Walks the transposed graph, so a row is a source and an edge's column is its target.
template <class T, int kVector>
struct KeyGradients {
  using Arguments = EdgeGradients<T>;
  using Values = std::array<T, kHeadSlice>;
  static constexpr int kInFlight = 1;
  struct State {
    Values dk, dv;
  };
  struct Term {
    Values q, dy;
    EdgeSlope<T> slope;
    T mean_dp;
  };

  const Arguments& in;
  const Attention<T>& attention;
  int32_t row;
  HeadLanes<T, kVector> lanes;

  __device__ KeyGradients(const Arguments& arguments, Place at)
      : in(arguments), attention(in.kernel.forward.attention), row(at.row), lanes(attention, at) {}

  __device__ Term fetch(Edge edge) const {
    return {lanes.load(attention.q, edge.column), lanes.load(in.kernel.gradients.dy, edge.column),
            in.slopes[lanes.of(edge.id)], in.mean_dp[lanes.of(edge.column)]};
  }
  __device__ void add(State& state, const Term& term, Edge edge) const {
    const T dlogit = term.slope.p * (term.slope.dp - term.mean_dp);
    add_scaled(state.dk, dlogit * attention.scale, term.q);
    add_scaled(state.dv, term.slope.p, term.dy);
    if (in.kernel.dbias.data != nullptr && lanes.leads()) put(in.kernel.dbias, lanes.of(edge.id), dlogit);
  }
  __device__ void merge(State& state, const State& later) const {
    add_scaled(state.dk, T{1}, later.dk);
    add_scaled(state.dv, T{1}, later.dv);
  }
  __device__ void finish(const State& state) const {
    lanes.put(in.kernel.gradients.dk, row, state.dk);
    lanes.put(in.kernel.gradients.dv, row, state.dv);
  }
};

}  // namespace tailgrad::cuda
