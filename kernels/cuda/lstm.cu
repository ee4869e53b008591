#include "kernels/arena.h"
#include "kernels/cuda/lstm.cuh"
#include "kernels/gemm.h"

namespace tailgrad {

using namespace cuda;

namespace {

template <bool kBackward, class T>
const Quad<T>* pack_weights(const LstmSequence<T>& lstm, Scratch& scratch) {
  const int64_t terms = kBackward ? lstm.hidden : lstm.joined_width();
  const int64_t size = terms * lstm_threads(lstm.hidden);
  auto* const packed = scratch.take<Quad<T>>(size);
  launch_threads(pack_weights_kernel<T, kBackward>, size, lstm, terms, packed);
  return packed;
}

// More sequences a block read the weights less often, and fewer fill more of the card. Calls
// body.operator()<kRows>(start), where start(kernel, columns of shared memory, arguments...) runs a kernel.
template <class T, class Body>
void with_rows_per_block(const LstmSequence<T>& lstm, Body body) {
  constexpr int64_t kLargeBatch = 1024;
  const auto with_rows = [&]<int kRows>() {
    body.template operator()<kRows>([&](auto kernel, int columns, const auto&... arguments) {
      launch(kernel, ceil_div(lstm.batch, kRows), lstm_threads(lstm.hidden),
             columns * sizeof(Column<T, kRows>), lstm, arguments...);
    });
  };
  if constexpr (std::is_same_v<T, float>) {
    if (lstm.batch >= kLargeBatch) return with_rows.template operator()<8>();
  }
  with_rows.template operator()<2>();
}

}  // namespace

template <class T>
void LstmSequence<T>::cuda() const {
  Scratch scratch(Device::cuda);
  const Quad<T>* const packed = pack_weights<false>(*this, scratch);
  with_rows_per_block(
      *this, [&]<int kRows>(auto start) { start(lstm_kernel<T, kRows>, forward_columns(*this), packed); });
}

template <class T>
void LstmSequenceBackward<T>::cuda() const {
  const int64_t hidden = forward.hidden;
  const int64_t gates = 4 * hidden;
  const int64_t rows = forward.batch * forward.steps;
  Scratch scratch(Device::cuda);
  const Quad<T>* const packed = pack_weights<true>(forward, scratch);
  T* const dsums = scratch.take<T>(rows * gates);
  with_rows_per_block(forward, [&]<int kRows>(auto start) {
    start(lstm_backward_kernel<T, kRows>, 4 * columns_of_gate(hidden), packed, dy, dsums);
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
