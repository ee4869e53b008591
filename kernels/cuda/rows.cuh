#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/arena.h"
#include "kernels/cuda/threads.cuh"

// The loop that every sparse kernel shares: fold each row's edges into a state, in a fixed order and without
// atomics. A few threads take each row, side by side across its columns.
//
// A row with more edges than a chunk is a hub. The edge array is cut into chunks, each piece of a hub gets
// threads of its own, and a second kernel merges the pieces' states. So no thread walks more than a chunk.
//
// A Fold is what one thread does. It is built from {Fold::Arguments, Place}, and has:
//   kInFlight                      how many edges to fetch before using the first
//   Term fetch(Edge)               the loads
//   void share(Term&)              optional: the shuffles, which idle lanes run too
//   void add(State&, Term, Edge)
//   void merge(State&, State)      the second state is that of later edges
//   void finish(State)             optional: once a row
//   void revisit(State, Edge)      optional: once an edge, with its row's final state
namespace tailgrad::cuda {

struct Edge {
  int32_t column, id;
};

struct Place {
  int32_t row, degree, lane, lanes;
};

struct RowPlan {
  Csr csr;
  int32_t lanes;  // threads for each row
  int32_t chunk;
  // Two for each chunk, as no more hubs can reach into one: the hub that holds its first edge, and the one
  // that starts after that. None if the graph has no hub.
  int32_t slots;

  struct Piece {
    int32_t row = 0, first = 0, last = 0;  // the row and all of its edges
    int32_t begin = 0, end = 0;            // the edges to walk
    bool exists = false;
  };

  __device__ Piece whole_row(int64_t row) const {
    if (row >= csr.rows) return {};
    const int32_t first = csr.offsets[row];
    const int32_t last = csr.offsets[row + 1];
    if (last - first > chunk) return {};
    return {static_cast<int32_t>(row), first, last, first, last, true};
  }

  __device__ Piece hub_piece(int64_t slot) const {
    if (slot >= slots) return {};
    const auto low = static_cast<int32_t>(slot / 2 * chunk);
    const int32_t high = min(low + chunk, csr.edges);
    const bool starts_inside = slot % 2 == 1;
    const int32_t row = last_at_most(csr.offsets, csr.rows, starts_inside ? high - 1 : low);
    const int32_t first = csr.offsets[row];
    const int32_t last = csr.offsets[row + 1];
    if (last - first <= chunk || (starts_inside && first <= low)) return {};
    return {row, first, last, max(first, low), min(last, high), true};
  }

  __device__ Place place(const Piece& piece, int64_t lane) const {
    return {piece.row, piece.last - piece.first, static_cast<int32_t>(lane), lanes};
  }
  __device__ Edge edge(int32_t position) const { return {csr.columns[position], csr.edge_ids[position]}; }
};

template <class Fold>
concept Shares = requires {
  &Fold::share;
};
template <class Fold>
concept Finishes = requires {
  &Fold::finish;
};
template <class Fold>
concept Revisits = requires {
  &Fold::revisit;
};
template <class Fold>
concept Merges = Finishes<Fold> || Revisits<Fold>;

template <class Fold>
__device__ typename Fold::State fold_edges(const Fold& fold, const RowPlan& plan, int32_t begin,
                                           int32_t end) {
  typename Fold::State state{};
  // Lanes that shuffle must all go round as often as the longest row in their warp needs.
  const auto goes_on = [](bool more) { return Shares<Fold> ? __any_sync(kAllLanes, more) != 0 : more; };
  for (int32_t position = begin; goes_on(position < end); position += Fold::kInFlight) {
    Edge edges[Fold::kInFlight]{};
    typename Fold::Term terms[Fold::kInFlight]{};
#pragma unroll
    for (int i = 0; i < Fold::kInFlight; ++i) {
      if (position + i < end) edges[i] = plan.edge(position + i);
    }
#pragma unroll
    for (int i = 0; i < Fold::kInFlight; ++i) {
      if (position + i < end) terms[i] = fold.fetch(edges[i]);
    }
#pragma unroll
    for (int i = 0; i < Fold::kInFlight; ++i) {
      if constexpr (Shares<Fold>) fold.share(terms[i]);
      if (position + i < end) fold.add(state, terms[i], edges[i]);
    }
  }
  return state;
}

template <class Fold>
__device__ void conclude(const Fold& fold, const RowPlan& plan, const RowPlan::Piece& piece,
                         const typename Fold::State& state) {
  if constexpr (Finishes<Fold>) {
    if (piece.begin == piece.first) fold.finish(state);
  }
  if constexpr (Revisits<Fold>) {
    for (int32_t position = piece.begin; position < piece.end; ++position) {
      fold.revisit(state, plan.edge(position));
    }
  }
}

// The hubs' pieces come first in the grid, because they take longest.
template <class Fold>
__global__ void fold_rows_kernel(typename Fold::Arguments arguments, RowPlan plan,
                                 typename Fold::State* hub_states) {
  const int64_t task = thread_number() / plan.lanes;
  const bool of_hub = task < plan.slots;
  const RowPlan::Piece piece = of_hub ? plan.hub_piece(task) : plan.whole_row(task - plan.slots);
  const Fold fold(arguments, plan.place(piece, thread_number() - task * plan.lanes));
  const auto state = fold_edges(fold, plan, piece.begin, piece.end);
  if (!piece.exists) return;
  if (of_hub) {
    hub_states[thread_number()] = state;
  } else {
    conclude(fold, plan, piece, state);
  }
}

template <class Fold>
__global__ void merge_hubs_kernel(typename Fold::Arguments arguments, RowPlan plan,
                                  const typename Fold::State* hub_states) {
  const RowPlan::Piece piece = plan.hub_piece(thread_number() / plan.lanes);
  if (!piece.exists || (!Revisits<Fold> && piece.begin != piece.first)) return;
  const int64_t lane = thread_number() % plan.lanes;
  const Fold fold(arguments, plan.place(piece, lane));
  const auto state_in = [&](int64_t slot) { return hub_states[slot * plan.lanes + lane]; };
  const int32_t first_chunk = piece.first / plan.chunk;
  const int32_t last_chunk = (piece.last - 1) / plan.chunk;
  auto state = state_in(2 * first_chunk + (piece.first % plan.chunk != 0 ? 1 : 0));
#pragma unroll 4
  for (int32_t chunk = first_chunk + 1; chunk <= last_chunk; ++chunk) fold.merge(state, state_in(2 * chunk));
  conclude(fold, plan, piece, state);
}

// Walking a chunk and merging a hub's pieces are both serial, and this keeps the two about equally long.
inline int32_t chunk_size(const Csr& csr) {
  constexpr int32_t kSmallest = 32;
  return std::max(kSmallest, static_cast<int32_t>(std::sqrt(csr.max_degree)) / 4);
}

template <class Fold>
void fold_rows(const Csr& csr, int64_t lanes, const typename Fold::Arguments& arguments) {
  const int32_t chunk = chunk_size(csr);
  const int64_t slots = csr.max_degree > chunk ? 2 * ceil_div(csr.edges, chunk) : 0;
  const RowPlan plan{csr, static_cast<int32_t>(lanes), chunk, static_cast<int32_t>(slots)};
  Scratch scratch(Device::cuda);
  auto* hub_states = scratch.take<typename Fold::State>(slots * lanes);
  launch_threads(fold_rows_kernel<Fold>, (slots + csr.rows) * lanes, arguments, plan, hub_states);
  if constexpr (Merges<Fold>) {
    launch_threads(merge_hubs_kernel<Fold>, slots * lanes, arguments, plan, hub_states);
  }
}

}  // namespace tailgrad::cuda
