#include "kernels/lstm.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/lstm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// A thread takes this many sequences through all steps together, so that their state stays in its cache.
constexpr int64_t kBlockRows = 8 * kTileRows;

// The memory of one step of a block of sequences. The hidden size is padded to whole vectors.
template <class T>
struct Step {
  T* joined;  // [rows, joined_stride]: the hidden state before the step, the input and 1
  T* gates;   // [rows, 4, padded]
  T* cells;   // [rows, padded], after the step
};

template <class T>
struct Layout {
  explicit Layout(const LstmSequence<T>& lstm)
      : hidden(lstm.hidden),
        padded(round_up(hidden, kLanes<T>)),
        joined(lstm.joined_width()),
        joined_stride(round_up(joined, kLanes<T>)),
        gate_stride(spread_stride<T>(4 * padded)),
        row_size(joined_stride + 5 * padded) {}

  // Rows from `first` of step `step`, in memory that holds `rows` rows for each step.
  Step<T> step_in(T* memory, int64_t rows, int64_t step, int64_t first) const {
    T* start = memory + step * rows * row_size;
    return {start + first * joined_stride, start + rows * joined_stride + first * 4 * padded,
            start + rows * (joined_stride + 4 * padded) + first * padded};
  }

  HWY_INLINE LstmGates<Vector<T>> load_gates(const T* at) const {
    return {load(at), load(at + padded), load(at + 2 * padded), load(at + 3 * padded)};
  }

  HWY_INLINE void store_gates(const LstmGates<Vector<T>>& gates, T* at) const {
    store(gates.input, at);
    store(gates.forget, at + padded);
    store(gates.candidate, at + 2 * padded);
    store(gates.output, at + 3 * padded);
  }

  // The weights as [joined, 4, padded].
  Strided<T> pad_weights(const T* weights, Scratch& scratch) const {
    if (padded == hidden) return {weights, 4 * padded};
    T* copy = scratch.take<T>(joined * 4 * padded);
    copy_padded<T>(joined * 4, hidden, {weights, hidden}, copy, padded);
    return {copy, 4 * padded};
  }

  int64_t sequence_cost(int64_t steps) const { return steps * 4 * padded * (joined / kProductsPerValue + 4); }

  int64_t hidden, padded, joined, joined_stride, gate_stride, row_size;
};

template <class T>
void run_block(const LstmSequence<T>& lstm, const Layout<T> layout, Panels<T> weights, int64_t first,
               int64_t rows) {
  const int64_t padded = layout.padded;
  Scratch scratch(Device::cpu);
  // With nothing to save, every step reuses the same memory.
  T* reused = lstm.saved == nullptr ? scratch.take<T>(rows * layout.row_size) : nullptr;
  const auto step_at = [&](int64_t step) {
    return reused != nullptr ? layout.step_in(reused, rows, 0, 0)
                             : layout.step_in(lstm.saved, lstm.batch, step, first);
  };

  T* sums = scratch.take<T>(rows * layout.gate_stride);
  std::fill_n(step_at(0).joined, rows * layout.joined_stride, T{0});
  for (int64_t step = 0; step < lstm.steps; ++step) {
    const Step<T> now = step_at(step);
    const T* x = lstm.x + (first * lstm.steps + step) * lstm.inputs;
    copy_matrix<T>(rows, lstm.inputs, {x, lstm.steps * lstm.inputs}, {now.joined + layout.hidden},
                   layout.joined_stride);
    for (int64_t row = 0; row < rows; ++row) now.joined[row * layout.joined_stride + layout.joined - 1] = 1;
    const int64_t zeros = step == 0 ? layout.hidden : 0;
    const bool is_last = step + 1 == lstm.steps;
    Lookahead<T> ahead(rows * 4 * padded * (layout.joined - zeros));
    if (reused == nullptr) {
      if (!is_last) ahead.add(step_at(step + 1).joined, rows * layout.joined_stride);
      ahead.add(now.cells, rows * padded);
      ahead.add(now.gates, rows * 4 * padded);
    }
    multiply<T>({rows,
                 4 * padded,
                 layout.joined - zeros,
                 {now.joined + zeros, layout.joined_stride},
                 {weights.data + zeros * weights.row_stride, weights.row_stride, weights.panel_stride},
                 {sums},
                 layout.gate_stride,
                 &ahead});

    const T* cells_before = step > 0 ? step_at(step - 1).cells : nullptr;
    T* states = is_last ? lstm.out + first * layout.hidden : step_at(step + 1).joined;
    const int64_t state_stride = is_last ? layout.hidden : layout.joined_stride;
    // In one loop, the two halves would make a chain too long for the processor to overlap with the next.
    for (int64_t row = 0; row < rows; ++row) {
      T* gates = now.gates + row * 4 * padded;
      for (int64_t i = 0; i < padded; i += kLanes<T>) {
        layout.store_gates(lstm_activations(layout.load_gates(sums + row * layout.gate_stride + i)),
                           gates + i);
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      for_vectors<T>(0, layout.hidden, [&](int64_t i, auto piece) TAILGRAD_INLINE {
        Vector<T> cell = step > 0 ? load(cells_before + row * padded + i) : splat<T>(0);
        piece.store(lstm_advance(layout.load_gates(now.gates + row * 4 * padded + i), cell),
                    states + row * state_stride + i);
        store(cell, now.cells + row * padded + i);
      });
    }
  }
}

template <class T>
void run_lstm(const LstmSequence<T>& lstm) {
  const Layout<T> layout(lstm);
  for_shares(lstm.batch, layout.sequence_cost(lstm.steps), [&](int64_t begin, int64_t end) {
    Scratch scratch(Device::cpu);
    const Panels<T> weights =
        pack(scratch, layout.joined, 4 * layout.padded, layout.pad_weights(lstm.weights, scratch));
    for (int64_t row = begin; row < end; row += kBlockRows) {
      run_block(lstm, layout, weights, row, std::min(end - row, kBlockRows));
    }
  });
}

// The transposes of the weights' rows for the hidden state and for the input.
template <class T>
struct TransposedWeights {
  Panels<T> hidden, input;
};

// Writes a block's dx, and overwrites dweights [joined, 4, padded] unless that is null.
template <class T>
void run_block_backward(const LstmSequenceBackward<T>& kernel, const Layout<T> layout,
                        const TransposedWeights<T>& weights, int64_t first, int64_t rows, T* dweights) {
  const LstmSequence<T>& lstm = kernel.forward;
  const int64_t padded = layout.padded;
  Scratch scratch(Device::cpu);
  T* dstates = scratch.take<T>(rows * padded);
  T* dcells = scratch.take<T>(rows * padded);
  // A few rows make too short a sum for the weights' gradient, so several steps' rows wait here for one
  // product.
  const int64_t steps_held = divide_up(kBlockRows * 2 / 3, rows);
  T* held_dgates = scratch.take<T>(steps_held * rows * layout.gate_stride);
  T* held_joined = scratch.take<T>(steps_held * rows * layout.joined_stride);
  copy_padded<T>(rows, layout.hidden, {kernel.dy + first * layout.hidden, layout.hidden}, dstates, padded);
  std::fill_n(dcells, rows * padded, T{0});

  for (int64_t step = lstm.steps - 1; step >= 0; --step) {
    const Step<T> now = layout.step_in(lstm.saved, lstm.batch, step, first);
    const int64_t steps_done = lstm.steps - 1 - step;
    const int64_t rows_held = steps_done % steps_held * rows;
    T* dgates = held_dgates + rows_held * layout.gate_stride;
    const T* cells_before =
        step > 0 ? layout.step_in(lstm.saved, lstm.batch, step - 1, first).cells : nullptr;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < padded; i += kLanes<T>) {
        const int64_t at = row * padded + i;
        const auto gates = layout.load_gates(now.gates + row * 4 * padded + i);
        const Vector<T> cell_before = step > 0 ? load(cells_before + at) : splat<T>(0);
        Vector<T> dcell = load(dcells + at);
        layout.store_gates(lstm_cell_back(gates, cell_before, load(dstates + at), dcell),
                           dgates + row * layout.gate_stride + i);
        store(dcell, dcells + at);
      }
    }

    const Strided<T> by_row{dgates, layout.gate_stride};
    if (step > 0) {
      const Step<T> before = layout.step_in(lstm.saved, lstm.batch, step - 1, first);
      Lookahead<T> ahead(rows * layout.hidden * 4 * padded);
      if (step > 1) ahead.add(layout.step_in(lstm.saved, lstm.batch, step - 2, first).cells, rows * padded);
      ahead.add(before.gates, rows * 4 * padded);
      ahead.add(now.joined, rows * layout.joined_stride);
      multiply<T>({rows, layout.hidden, 4 * padded, by_row, weights.hidden, {dstates}, padded, &ahead});
    }
    if (kernel.dx.data != nullptr) {
      const Output<T> dx{kernel.dx.data + (first * lstm.steps + step) * lstm.inputs, kernel.dx.accumulate};
      multiply<T>({rows, lstm.inputs, 4 * padded, by_row, weights.input, dx, lstm.steps * lstm.inputs});
    }
    if (dweights == nullptr) continue;
    if (steps_held > 1) {
      std::copy_n(now.joined, rows * layout.joined_stride, held_joined + rows_held * layout.joined_stride);
    }
    if (step == 0 || (steps_done + 1) % steps_held == 0) {
      const bool adds = steps_done >= steps_held;
      const int64_t zeros = step == 0 && rows_held == 0 && adds ? layout.hidden : 0;
      multiply<T>({layout.joined - zeros,
                   4 * padded,
                   rows_held + rows,
                   {(steps_held > 1 ? held_joined : now.joined) + zeros, 1, layout.joined_stride},
                   {held_dgates, layout.gate_stride},
                   {dweights + zeros * 4 * padded, adds},
                   4 * padded});
    }
  }
}

template <class T>
void run_lstm_backward(const LstmSequenceBackward<T>& kernel) {
  const LstmSequence<T>& lstm = kernel.forward;
  const Layout<T> layout(lstm);
  const int64_t gate_width = 4 * layout.padded;
  Scratch scratch(Device::cpu);
  const Strided<T> transposed = layout.pad_weights(lstm.weights, scratch).transposed();
  const TransposedWeights<T> weights{pack(scratch, gate_width, layout.hidden, transposed),
                                     pack(scratch, gate_width, kernel.dx.data != nullptr ? lstm.inputs : 0,
                                          transposed.from(0, layout.hidden))};

  const bool wants_dweights = kernel.dweights.data != nullptr;
  const BlockSum<T> sum{.count = lstm.batch,
                        .cost = 2 * layout.sequence_cost(lstm.steps),
                        .size = wants_dweights ? layout.joined * gate_width : 0,
                        .block = kBlockRows};
  T* total = scratch.take<T>(sum.size);
  sum.into({total}, [&](int64_t begin, int64_t end, T* sums) {
    if (begin == end) return void(std::fill_n(sums, sum.size, T{0}));
    run_block_backward(kernel, layout, weights, begin, end - begin, wants_dweights ? sums : nullptr);
  });
  if (wants_dweights)
    copy_matrix<T>(layout.joined * 4, layout.hidden, {total, layout.padded}, kernel.dweights, layout.hidden);
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(LstmSequence, run_lstm)
TAILGRAD_CPU_KERNEL(LstmSequenceBackward, run_lstm_backward)
