#include "kernels/cuda/message_passing.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Aggregate<T>::cuda() const {
  const int64_t lanes = ceil_div(width, kMessageSlice);
  const auto fold = [&]<int kVector>() {
    if (reduction == Reduction::max) return fold_rows<LargestMessage<T, kVector>>(csr, lanes, *this);
    fold_rows<SumMessages<T, kVector>>(
        csr, lanes, {static_cast<int32_t>(width), x, weights, out, reduction == Reduction::mean});
  };
  with_vector_size<T>(width, fold, x, out.data, winners);
}

template <class T>
void AggregateBackward<T>::cuda() const {
  const int64_t width = forward.width;
  const int64_t lanes = ceil_div(width, kMessageSlice);
  const auto fold = [&]<int kVector>() {
    const SumArguments<T> sums{
        .width = static_cast<int32_t>(width),
        .x = dy,
        .weights = forward.weights,
        .out = dx,
        .column_offsets = forward.reduction == Reduction::mean ? forward.csr.offsets : nullptr,
        .winners = forward.winners};
    if (forward.reduction == Reduction::max) {
      return fold_rows<SumMessages<T, kVector, true>>(transposed, lanes, sums);
    }
    fold_rows<SumMessages<T, kVector>>(transposed, lanes, sums);
  };
  if (dx.data != nullptr) with_vector_size<T>(width, fold, dy, dx.data, forward.winners);
  if (dweights.data != nullptr) fold_rows<WeightSlopes<T>>(forward.csr, RowLanes::count_for(width), *this);
}

TAILGRAD_INSTANTIATE(Aggregate, cuda);
TAILGRAD_INSTANTIATE(AggregateBackward, cuda);

}  // namespace tailgrad
