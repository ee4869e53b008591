#pragma once

#include "kernels/cuda/slice.cuh"
#include "kernels/lstm.h"

// A block takes a few sequences through all their steps, so a whole pass is one launch. Each thread owns one
// hidden unit of them all and keeps its cells in registers. What the threads exchange is in shared memory,
// and the weights stay in the cache.
namespace tailgrad::cuda {

// A value for each of the block's sequences.
template <class T, int kRows>
using Column = Vector<T, kRows>;

template <class T>
using Quad = Vector<T, 4>;

// What the forward pass keeps, with one row for each sequence and step.
template <class T>
struct LstmHistory {
  T *gate_values, *cell_before, *joined;

  constexpr explicit LstmHistory(const LstmSequence<T>& lstm)
      : gate_values(lstm.saved),
        cell_before(gate_values + lstm.batch * lstm.steps * 4 * lstm.hidden),
        joined(cell_before + lstm.batch * lstm.steps * lstm.hidden) {}

  __device__ Quad<T>& gates(int64_t at) const { return reinterpret_cast<Quad<T>*>(gate_values)[at]; }
};

constexpr int lstm_threads(int64_t hidden) { return static_cast<int>(ceil_div(hidden, kWarp) * kWarp); }

// In the backward pass each quarter of a warp multiplies one gate's gradients.
inline constexpr int kQuarter = kWarp / 4;
constexpr int gate_of_thread(int thread) { return thread % kWarp / kQuarter; }

// Lays the weights out as [terms, threads], with the four that a thread needs for a term side by side.
// Forward, those lead to its unit's four gates. Backward, they lead from one gate to its own unit and to
// those of the same lane in the other three quarters.
template <class T, bool kBackward>
__global__ void pack_weights_kernel(LstmSequence<T> lstm, int64_t terms, Quad<T>* packed) {
  const int threads = lstm_threads(lstm.hidden);
  const int64_t term = thread_number() / threads;
  const auto thread = static_cast<int>(thread_number() % threads);
  if (term >= terms) return;
  Quad<T> weights{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int unit = kBackward ? thread ^ (i * kQuarter) : thread;
    const int64_t at = kBackward ? (4 * unit + gate_of_thread(thread)) * lstm.hidden + term
                                 : (4 * term + i) * lstm.hidden + unit;
    if (unit < lstm.hidden) weights.values[i] = lstm.weights[at];
  }
  packed[thread_number()] = weights;
}

// This thread's four sums for each sequence.
template <class T, int kRows>
__device__ std::array<Quad<T>, kRows> times_weights(const Column<T, kRows>* columns, int terms,
                                                    const Quad<T>* packed) {
  std::array<Quad<T>, kRows> sums{};
  packed += threadIdx.x;
#pragma unroll 8
  for (int term = 0; term < terms; ++term, packed += blockDim.x) {
    const Quad<T> weights = *packed;
    const Column<T, kRows> column = columns[term];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        sums[row].values[i] = MulAdd(column.values[row], weights.values[i], sums[row].values[i]);
      }
    }
  }
  return sums;
}

// Rows past the end of the batch repeat its last sequence, so that no row needs a branch.
template <int kRows>
__device__ int64_t sequence_of(int row, int64_t batch) {
  return min(int64_t{blockIdx.x} * kRows + row, batch - 1);
}

// The compiler may read two columns at once and drop the second, so there is one to spare.
template <class T>
constexpr int forward_columns(const LstmSequence<T>& lstm) {
  return static_cast<int>(lstm.joined_width() + 1);
}

template <class T, int kRows>
__global__ void __launch_bounds__(kMaxLstmWidth, 1) lstm_kernel(LstmSequence<T> lstm, const Quad<T>* packed) {
  const auto hidden = static_cast<int>(lstm.hidden);
  const auto inputs = static_cast<int>(lstm.inputs);
  const auto width = static_cast<int>(lstm.joined_width());
  const auto unit = static_cast<int>(threadIdx.x);
  auto* const joined = dynamic_shared<Column<T, kRows>>();
  Column<T, kRows> states{}, cells{};

  for (int64_t step = 0; step < lstm.steps; ++step) {
    const auto row_at = [&](int row) { return sequence_of<kRows>(row, lstm.batch) * lstm.steps + step; };
    for (int column = unit; column < width; column += blockDim.x) {
      Column<T, kRows> values;
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        values.values[row] = column < hidden       ? states.values[row]
                             : column == width - 1 ? 1
                                                   : lstm.x[row_at(row) * inputs + column - hidden];
      }
      joined[column] = values;
      if (lstm.saved == nullptr) continue;
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        LstmHistory(lstm).joined[row_at(row) * width + column] = values.values[row];
      }
    }
    __syncthreads();
    const auto sums = times_weights(joined, width, packed);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const auto [input, forget, candidate, output] = sums[row].values;
      LstmGates<T> gates{input, forget, candidate, output};
      const T cell_before = cells.values[row];
      states.values[row] = lstm_cell(gates, cells.values[row]);
      if (lstm.saved == nullptr || unit >= hidden) continue;
      const LstmHistory history(lstm);
      history.cell_before[row_at(row) * hidden + unit] = cell_before;
      history.gates(row_at(row) * hidden + unit) = {gates.input, gates.forget, gates.candidate, gates.output};
    }
  }
  if (unit >= hidden) return;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    lstm.out[sequence_of<kRows>(row, lstm.batch) * hidden + unit] = states.values[row];
  }
}

// Odd, so that the four gates lie on different banks.
constexpr int columns_of_gate(int64_t hidden) { return static_cast<int>(hidden | 1); }

// Leaves the gradients of all gate sums in `dsums`, from which two plain products give those of x and of the
// weights.
template <class T, int kRows>
__global__ void __launch_bounds__(kMaxLstmWidth, 1)
    lstm_backward_kernel(LstmSequence<T> lstm, const Quad<T>* packed, const T* dy, T* dsums) {
  const auto hidden = static_cast<int>(lstm.hidden);
  const auto unit = static_cast<int>(threadIdx.x);
  const LstmHistory history(lstm);
  auto* const dgates = dynamic_shared<Column<T, kRows>>();
  Column<T, kRows> dstates{}, dcells{};
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    if (unit < hidden) dstates.values[row] = dy[sequence_of<kRows>(row, lstm.batch) * hidden + unit];
  }

  for (int64_t step = lstm.steps - 1;; --step) {
    const auto row_at = [&](int row) { return sequence_of<kRows>(row, lstm.batch) * lstm.steps + step; };
    if (unit < hidden) {
      Column<T, kRows> by_gate[4];
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const auto [input, forget, candidate, output] =
            Quad<T>(history.gates(row_at(row) * hidden + unit)).values;
        const LstmGates<T> slopes = lstm_cell_back<T>({input, forget, candidate, output},
                                                      history.cell_before[row_at(row) * hidden + unit],
                                                      dstates.values[row], dcells.values[row]);
        by_gate[0].values[row] = slopes.input;
        by_gate[1].values[row] = slopes.forget;
        by_gate[2].values[row] = slopes.candidate;
        by_gate[3].values[row] = slopes.output;
      }
#pragma unroll
      for (int gate = 0; gate < 4; ++gate) {
        dgates[gate * columns_of_gate(hidden) + unit] = by_gate[gate];
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          dsums[(row_at(row) * 4 + gate) * hidden + unit] = by_gate[gate].values[row];
        }
      }
    }
    if (step == 0) break;
    __syncthreads();
    const auto sums = times_weights(dgates + gate_of_thread(unit) * columns_of_gate(hidden), hidden, packed);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      dstates.values[row] = sums[row].values[0];
#pragma unroll
      for (int i = 1; i < 4; ++i) {
        dstates.values[row] += __shfl_xor_sync(kAllLanes, sums[row].values[i], i * kQuarter);
      }
    }
  }
}

}  // namespace tailgrad::cuda
