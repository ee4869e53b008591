#pragma once

#include "kernels/arena.h"
#include "kernels/cuda/row_plan.cuh"

// The loop that every sparse kernel shares: fold each row's edges into a state, in a fixed order and without
// atomics. A few threads take each task of a RowPlan, side by side across the row's columns, and a second
// kernel merges the states of each hub's pieces.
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

struct Place {
  int32_t row, degree, lane, lanes;

  __device__ static Place in(const RowTask& task, int64_t number, int32_t lanes) {
    return {task.row, task.last - task.first, static_cast<int32_t>(thread_number() - number * lanes), lanes};
  }
};

template <class Fold>
concept Shares = requires { &Fold::share; };
template <class Fold>
concept Finishes = requires { &Fold::finish; };
template <class Fold>
concept Revisits = requires { &Fold::revisit; };
template <class Fold>
concept Merges = Finishes<Fold> || Revisits<Fold>;

template <class Fold>
__device__ typename Fold::State fold_edges(const Fold& fold, const RowPlan& plan, const RowTask& task) {
  typename Fold::State state{};
  const int32_t end = plan.end(task);
  // Lanes that shuffle must all go round as often as the longest row in their warp needs.
  const auto goes_on = [](bool more) { return Shares<Fold> ? __any_sync(kAllLanes, more) != 0 : more; };
  for (int32_t position = plan.begin(task); goes_on(position < end); position += Fold::kInFlight) {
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
__device__ void conclude(const Fold& fold, const RowPlan& plan, const RowTask& task,
                         const typename Fold::State& state) {
  if constexpr (Finishes<Fold>) {
    if (plan.begin(task) == task.first) fold.finish(state);
  }
  if constexpr (Revisits<Fold>) {
    const int32_t end = plan.end(task);
    for (int32_t position = plan.begin(task); position < end; ++position) {
      fold.revisit(state, plan.edge(position));
    }
  }
}

template <class Fold>
__global__ void fold_rows_kernel(typename Fold::Arguments arguments, RowPlan plan, int32_t lanes,
                                 typename Fold::State* hub_states) {
  const int64_t number = thread_number() / lanes;
  const RowTask task = plan.task(number);
  const Place place = Place::in(task, number, lanes);
  const Fold fold(arguments, place);
  const auto state = fold_edges(fold, plan, task);
  if (task.slot == RowTask::kWholeRow) conclude(fold, plan, task, state);
  if (task.slot >= 0) hub_states[int64_t{task.slot} * lanes + place.lane] = state;
}

template <class Fold>
__global__ void __launch_bounds__(kBlock, 1)
    merge_hubs_kernel(typename Fold::Arguments arguments, RowPlan plan, int32_t lanes,
                      const typename Fold::State* hub_states) {
  using State = typename Fold::State;
  constexpr size_t kBytesInFlight = 256;
  constexpr int kInFlight = std::clamp<int>(kBytesInFlight / sizeof(State), 1, 8);
  const int64_t number = thread_number() / lanes;
  const RowTask task = plan.task(number);
  if (task.slot < 0 || (!Revisits<Fold> && plan.begin(task) != task.first)) return;
  const Place place = Place::in(task, number, lanes);
  const Fold fold(arguments, place);
  const auto state_in = [&](int64_t slot) { return hub_states[slot * lanes + place.lane]; };
  const int32_t first_chunk = task.first / plan.chunk;
  const int32_t last_chunk = (task.last - 1) / plan.chunk;
  State state = state_in(2 * first_chunk + (task.first % plan.chunk != 0 ? 1 : 0));
  int32_t chunk = first_chunk + 1;
  for (; chunk + kInFlight <= last_chunk + 1; chunk += kInFlight) {
    State later[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) later[i] = state_in(2 * (chunk + i));
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) fold.merge(state, later[i]);
  }
#pragma unroll 1
  for (; chunk <= last_chunk; ++chunk) fold.merge(state, state_in(2 * chunk));
  conclude(fold, plan, task, state);
}

template <class Fold>
void fold_rows(const Csr& csr, int64_t lanes, const typename Fold::Arguments& arguments) {
  const RowPlan plan(csr);
  Scratch scratch(Device::cuda);
  auto* hub_states = scratch.take<typename Fold::State>(plan.slots * lanes);
  const auto start = [&](auto kernel, int64_t tasks) {
    launch_threads(kernel, tasks * lanes, arguments, plan, static_cast<int32_t>(lanes), hub_states);
  };
  start(fold_rows_kernel<Fold>, plan.tasks());
  if constexpr (Merges<Fold>) start(merge_hubs_kernel<Fold>, plan.slots);
}

}  // namespace tailgrad::cuda
