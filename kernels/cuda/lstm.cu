#include "kernels/arena.h"
#include "kernels/cuda/lstm.cuh"
#include "kernels/gemm.h"

namespace tailgrad {

using namespace cuda;

namespace {

// More sequences a block read the weights less often, and fewer fill more of the card. Calls
// body.operator()<kRows>(start), where start(kernel, columns of shared memory, arguments...) runs a kernel.
template <class T, class Body>
void with_rows_per_block(const LstmSequence<T>& lstm, Body body) {
  constexpr int64_t kLargeBatch = 1024;
  const auto with_rows = [&]<int kRows>() {
    body.template operator()<kRows>([&](auto kernel, int columns, const auto&... arguments) {
      const auto threads =
          static_cast<int>(std::min<int64_t>(ceil_div(4 * lstm.hidden, kWarp) * kWarp, kLstmBlock));
      launch(kernel, ceil_div(lstm.batch, kRows), threads, columns * sizeof(Column<T, kRows>), lstm,
             arguments...);
    });
  };
  if constexpr (std::is_same_v<T, float>) {
    if (lstm.batch >= kLargeBatch) return with_rows.template operator()<4>();
  }
  with_rows.template operator()<2>();
}

}  // namespace

template <class T>
void LstmSequence<T>::cuda() const {
  with_rows_per_block(*this,
                      [&]<int kRows>(auto start) { start(lstm_kernel<T, kRows>, forward_columns(*this)); });
}

template <class T>
void LstmSequenceBackward<T>::cuda() const {
  const int64_t hidden = forward.hidden;
  const int64_t gates = 4 * hidden;
  const int64_t rows = forward.batch * forward.steps;
  Scratch scratch(Device::cuda);
  T* const recurrent = scratch.take<T>(gates * hidden);
  T* const dsums = scratch.take<T>(rows * gates);
  Map<T>{.formula = Formula::copy,
         .extents = {1, 1, gates, hidden},
         .out = {recurrent},
         .a = {forward.weights, {0, 0, 1, gates}},
         .out_strides = {0, 0, hidden, 1}}
      .cuda();
  with_rows_per_block(forward, [&]<int kRows>(auto start) {
    start(lstm_backward_kernel<T, kRows>, backward_columns(forward), dy, recurrent, dsums);
  });
  if (dx.data != nullptr) {
    const T* const of_inputs = forward.weights + hidden * gates;
    Gemm<T>{.m = rows,
            .n = forward.inputs,
            .k = gates,
            .a = dsums,
            .b = of_inputs,
            .transpose_b = true,
            .out = dx}
        .cuda();
  }
  if (dweights.data != nullptr) {
    Gemm<T>{.m = forward.joined_width(),
            .n = gates,
            .k = rows,
            .a = LstmHistory(forward).joined,
            .transpose_a = true,
            .b = dsums,
            .out = dweights}
        .cuda();
  }
}

TAILGRAD_INSTANTIATE(LstmSequence, cuda);
TAILGRAD_INSTANTIATE(LstmSequenceBackward, cuda);

}  // namespace tailgrad
