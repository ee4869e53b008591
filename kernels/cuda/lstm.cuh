#pragma once

#include "kernels/cuda/slice.cuh"
#include "kernels/lstm.h"

// A block takes a few sequences through all their steps, so a whole pass is one launch. State and gate sums
// stay in shared memory, and the weights in the cache.
namespace tailgrad::cuda {

inline constexpr int kLstmBlock = 512;

// What the forward pass keeps, with one row for each sequence and step.
template <class T>
struct LstmHistory {
  T *joined, *gates, *cell_before;

  constexpr explicit LstmHistory(const LstmSequence<T>& lstm)
      : joined(lstm.saved),
        gates(joined + lstm.batch * lstm.steps * lstm.joined_width()),
        cell_before(gates + lstm.batch * lstm.steps * 4 * lstm.hidden) {}
};

// A value for each of the block's sequences.
template <class T, int kRows>
using Column = Vector<T, kRows>;

// The sum of rows[i] * weights[i * stride]. Neighbouring threads pass neighbouring weights.
template <class T, int kRows>
__device__ Column<T, kRows> times_weights(const Column<T, kRows>* rows, int count, const T* weights,
                                          int stride) {
  Column<T, kRows> sum{};
#pragma unroll 8
  for (int i = 0; i < count; ++i) {
    const T weight = __ldg(weights + i * stride);
    const Column<T, kRows> column = rows[i];
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      sum.values[row] = MulAdd(column.values[row], weight, sum.values[row]);
  }
  return sum;
}

// Calls body(row, column, sequence) for the block's sequences that exist, spread over its threads.
template <int kRows, class Body>
__device__ void for_cells(int64_t batch, int width, Body body) {
  for (int item = threadIdx.x; item < kRows * width; item += blockDim.x) {
    const int row = item % kRows;
    const int64_t sequence = int64_t{blockIdx.x} * kRows + row;
    if (sequence < batch) body(row, item / kRows, sequence);
  }
}

template <class T, int kRows>
__device__ Column<T, kRows>* zeroed_shared(int count) {
  auto* const shared = dynamic_shared<Column<T, kRows>>();
  for (int i = threadIdx.x; i < count; i += blockDim.x) shared[i] = {};
  __syncthreads();
  return shared;
}

template <class T>
constexpr int forward_columns(const LstmSequence<T>& lstm) {
  return static_cast<int>(lstm.joined_width() + 5 * lstm.hidden);
}

template <class T, int kRows>
__global__ void __launch_bounds__(kLstmBlock, 1) lstm_kernel(LstmSequence<T> lstm) {
  const auto hidden = static_cast<int>(lstm.hidden);
  const auto inputs = static_cast<int>(lstm.inputs);
  const auto width = static_cast<int>(lstm.joined_width());
  auto* const joined = zeroed_shared<T, kRows>(forward_columns(lstm));
  auto* const sums = joined + width;
  auto* const cells = sums + 4 * hidden;

  for (int64_t step = 0; step < lstm.steps; ++step) {
    for_cells<kRows>(lstm.batch, inputs + 1, [&](int row, int input, int64_t sequence) {
      const int64_t at = sequence * lstm.steps + step;
      joined[hidden + input].values[row] = input < inputs ? lstm.x[at * inputs + input] : 1;
    });
    __syncthreads();
    for (int gate = threadIdx.x; gate < 4 * hidden; gate += blockDim.x) {
      sums[gate] = times_weights(joined, width, lstm.weights + gate, 4 * hidden);
    }
    if (lstm.saved != nullptr) {
      for_cells<kRows>(lstm.batch, width, [&](int row, int column, int64_t sequence) {
        LstmHistory(lstm).joined[(sequence * lstm.steps + step) * width + column] =
            joined[column].values[row];
      });
    }
    __syncthreads();
    for_cells<kRows>(lstm.batch, hidden, [&](int row, int unit, int64_t sequence) {
      const auto sum = [&](int gate) { return sums[gate * hidden + unit].values[row]; };
      LstmGates<T> gates{sum(0), sum(1), sum(2), sum(3)};
      const T cell_before = cells[unit].values[row];
      const T state = lstm_cell(gates, cells[unit].values[row]);
      joined[unit].values[row] = state;
      if (step + 1 == lstm.steps) lstm.out[sequence * hidden + unit] = state;
      if (lstm.saved == nullptr) return;
      const LstmHistory history(lstm);
      const int64_t at = sequence * lstm.steps + step;
      history.cell_before[at * hidden + unit] = cell_before;
      T* const saved = history.gates + at * 4 * hidden + unit;
      saved[0] = gates.input;
      saved[hidden] = gates.forget;
      saved[2 * hidden] = gates.candidate;
      saved[3 * hidden] = gates.output;
    });
  }
}

template <class T>
constexpr int backward_columns(const LstmSequence<T>& lstm) {
  return static_cast<int>(9 * lstm.hidden);
}

// Leaves the gradients of all gate sums in `dsums`, from which two plain products give those of x and of the
// weights. `recurrent` [4 * hidden, hidden] is the transpose of the hidden state's weights.
template <class T, int kRows>
__global__ void __launch_bounds__(kLstmBlock, 1)
    lstm_backward_kernel(LstmSequence<T> lstm, const T* dy, const T* recurrent, T* dsums) {
  const auto hidden = static_cast<int>(lstm.hidden);
  const LstmHistory history(lstm);
  auto* const dgates = zeroed_shared<T, kRows>(backward_columns(lstm));
  auto* const dstate_by_gate = dgates + 4 * hidden;
  auto* const dcells = dstate_by_gate + 4 * hidden;

  for (int64_t step = lstm.steps - 1; step >= 0; --step) {
    for_cells<kRows>(lstm.batch, hidden, [&](int row, int unit, int64_t sequence) {
      const int64_t at = sequence * lstm.steps + step;
      const T* const saved = history.gates + at * 4 * hidden + unit;
      T dstate = step + 1 == lstm.steps ? dy[sequence * hidden + unit] : 0;
#pragma unroll
      for (int gate = 0; gate < 4; ++gate) dstate += dstate_by_gate[gate * hidden + unit].values[row];
      const LstmGates<T> slopes =
          lstm_cell_back<T>({saved[0], saved[hidden], saved[2 * hidden], saved[3 * hidden]},
                            history.cell_before[at * hidden + unit], dstate, dcells[unit].values[row]);
      const T in_order[]{slopes.input, slopes.forget, slopes.candidate, slopes.output};
#pragma unroll
      for (int gate = 0; gate < 4; ++gate) {
        dgates[gate * hidden + unit].values[row] = in_order[gate];
        dsums[(at * 4 + gate) * hidden + unit] = in_order[gate];
      }
    });
    if (step == 0) break;
    __syncthreads();
    for (int item = threadIdx.x; item < 4 * hidden; item += blockDim.x) {
      const int first = item / hidden * hidden;
      dstate_by_gate[item] =
          times_weights(dgates + first, hidden, recurrent + first * hidden + item - first, hidden);
    }
    __syncthreads();
  }
}

}  // namespace tailgrad::cuda
