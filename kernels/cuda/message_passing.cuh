#pragma once

#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/slice.cuh"
#include "kernels/message_passing.h"

namespace tailgrad::cuda {

// Two wide loads a thread and edge: with one, too few bytes are in flight on rows of a single edge.
inline constexpr int kMessageSlice = 8;

template <class T>
__device__ T weight_of(const T* weights, Edge edge) {
  return weights != nullptr ? weights[edge.id] : 1;
}

// Zeroes the columns in which this edge did not give the maximum.
template <class T, size_t kSize>
__device__ void keep_won(std::array<T, kSize>& values, const std::array<int32_t, kSize>& winners, Edge edge) {
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) values[i] = winners[i] == edge.id ? values[i] : 0;
}

template <class T>
struct SumArguments {
  int32_t width;
  const T *x, *weights;
  Output<T> out;
  bool divide_by_degree = false;
  // For the gradients of a mean and a maximum, whose columns are the forward pass's rows.
  const int32_t* column_offsets = nullptr;
  const int32_t* winners = nullptr;
};

// A sum or mean of messages, and the gradient of any reduction by x.
template <class T, int kVector, bool kOnlyWinners = false>
struct SumMessages {
  using Arguments = SumArguments<T>;
  using Values = std::array<T, kMessageSlice>;
  static constexpr int kInFlight = kOnlyWinners ? 1 : 2;
  struct alignas(16) State {
    Values sum;
  };
  struct Term {
    Values x;
    T weight;
  };

  const Arguments& in;
  Place place;
  Slice<kMessageSlice, kVector> slice;

  __device__ SumMessages(const Arguments& arguments, Place at)
      : in(arguments), place(at), slice{in.width, at.lane, at.lanes} {}

  __device__ Term fetch(Edge edge) const {
    const int64_t start = int64_t{edge.column} * in.width;
    Term term{slice.load(in.x + start), weight_of(in.weights, edge)};
    if constexpr (kOnlyWinners) {
      term = {scaled(term.x, term.weight), 1};
      keep_won(term.x, slice.load(in.winners + start), edge);
    } else if (in.column_offsets != nullptr) {
      term.weight /= static_cast<T>(in.column_offsets[edge.column + 1] - in.column_offsets[edge.column]);
    }
    return term;
  }
  __device__ void add(State& state, const Term& term, Edge) const {
    add_scaled(state.sum, term.weight, term.x);
  }
  __device__ void merge(State& state, const State& later) const { add_scaled(state.sum, T{1}, later.sum); }
  __device__ void finish(const State& state) const {
    const T factor = in.divide_by_degree && place.degree > 0 ? 1 / static_cast<T>(place.degree) : 1;
    slice.put(in.out, int64_t{place.row} * in.width, scaled(state.sum, factor));
  }
};

template <class T, int kVector>
struct LargestMessage {
  using Arguments = Aggregate<T>;
  static constexpr int kInFlight = 1;
  struct State {
    std::array<T, kMessageSlice> largest;
    std::array<int32_t, kMessageSlice> winners;
    bool any;
  };
  using Term = State;

  const Arguments& in;
  int64_t row_start;
  Slice<kMessageSlice, kVector> slice;

  __device__ LargestMessage(const Arguments& arguments, Place at)
      : in(arguments),
        row_start(at.row * in.width),
        slice{static_cast<int32_t>(in.width), at.lane, at.lanes} {}

  __device__ Term fetch(Edge edge) const {
    Term term{scaled(slice.load(in.x + edge.column * in.width), weight_of(in.weights, edge)), {}, true};
    term.winners.fill(edge.id);
    return term;
  }
  __device__ void add(State& state, const Term& term, Edge) const { merge(state, term); }
  __device__ void merge(State& state, const State& later) const {
#pragma unroll
    for (int i = 0; i < kMessageSlice; ++i) {
      // The first NaN wins, and stays.
      if (!state.any || (!(later.largest[i] <= state.largest[i]) && !std::isnan(state.largest[i]))) {
        state.largest[i] = later.largest[i];
        state.winners[i] = later.winners[i];
      }
    }
    state.any = true;
  }
  __device__ void finish(State state) const {
    if (!state.any) state.winners.fill(-1);
    slice.put(in.out, row_start, state.largest);
    if (in.winners != nullptr) slice.store(in.winners + row_start, state.winners);
  }
};

// Each weight's gradient is a dot product, which up to a warp of lanes share.
template <class T>
struct WeightSlopes {
  using Arguments = AggregateBackward<T>;
  using Term = T;
  struct State {};
  static constexpr int kInFlight = 1;

  const Arguments& in;
  Place place;

  __device__ WeightSlopes(const Arguments& arguments, Place at) : in(arguments), place(at) {}

  __device__ Term fetch(Edge edge) const {
    const Aggregate<T>& forward = in.forward;
    T sum = 0;
    for (int64_t column = place.lane; column < forward.width; column += place.lanes) {
      const int64_t at = place.row * forward.width + column;
      if (forward.reduction == Reduction::max && forward.winners[at] != edge.id) continue;
      sum += in.dy[at] * forward.x[edge.column * forward.width + column];
    }
    return sum;
  }
  __device__ void share(Term& sum) const { sum = sum_across_lanes(sum, place.lanes); }
  __device__ void add(State&, Term sum, Edge edge) const {
    if (place.lane != 0) return;
    put(in.dweights, edge.id, in.forward.reduction == Reduction::mean ? sum / place.degree : sum);
  }
};

}  // namespace tailgrad::cuda
