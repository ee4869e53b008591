#include "kernels/message_passing.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/message_passing.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T weight_of(const T* weights, int32_t edge) {
  return weights != nullptr ? weights[edge] : 1;
}

// A sum or a mean, in either direction. A mean divides by the degree of the edge's target.
template <class T>
void add_messages(const Aggregate<T>& forward, const RowSums<T>& sums, bool transposed) {
  const T* weights = forward.weights;
  const int32_t* ids = sums.csr.edge_ids;
  const int32_t* columns = sums.csr.columns;
  const int32_t* offsets = forward.csr.offsets;
  const auto sum_with = [&](auto weight) {
    for_row_shares(sums.csr, sums.width + 4, [&](int64_t begin, int64_t end) {
      sum_rows(sums, begin, end, [=](int64_t row, int64_t position, int64_t, auto) TAILGRAD_INLINE {
        return [value = weight(row, position)](int) TAILGRAD_INLINE { return splat(value); };
      });
    });
  };
  if (forward.reduction == Reduction::mean) {
    sum_with([=](int64_t row, int64_t position) {
      const int64_t target = transposed ? columns[position] : row;
      return weight_of(weights, ids[position]) / static_cast<T>(offsets[target + 1] - offsets[target]);
    });
  } else if (weights != nullptr) {
    sum_with([=](int64_t, int64_t position) { return weights[ids[position]]; });
  } else {
    sum_with([](int64_t, int64_t) { return T{1}; });
  }
}

// Edge ids ride beside the values, in integer lanes of the same size.
template <class T>
using Id = hwy::MakeSigned<T>;

template <class T>
void maximum_rows(const Aggregate<T> kernel, int64_t begin, int64_t end) {
  const Csr& csr = kernel.csr;
  const Tag<Id<T>> ids;
  for (int64_t row = begin; row < end; ++row) {
    const int32_t first = csr.offsets[row];
    const int32_t last = csr.offsets[row + 1];
    for_vectors<T>(0, kernel.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      Vector<T> largest = splat<T>(first < last ? -std::numeric_limits<T>::infinity() : 0);
      auto winners = Set(ids, first < last ? csr.edge_ids[first] : -1);
      for (int32_t position = first; position < last; ++position) {
        const int32_t edge = csr.edge_ids[position];
        const Vector<T> term = splat(weight_of(kernel.weights, edge)) *
                               piece.load(kernel.x + csr.columns[position] * kernel.width + column);
        // The first NaN wins, and stays.
        const auto wins = AndNot(Le(term, largest), Eq(largest, largest));
        largest = IfThenElse(wins, term, largest);
        winners = IfThenElse(RebindMask(ids, wins), Set(ids, edge), winners);
      }
      const int64_t at = row * kernel.width + column;
      put(piece, largest, kernel.out, at);
      if (kernel.winners == nullptr) return;
      if constexpr (std::is_same_v<T, float>) {
        Partial<Tag<int32_t>>(piece.count).store(winners, kernel.winners + at);
      } else {
        const hn::Rebind<int32_t, Tag<T>> narrow;
        const auto low_halves = TruncateTo(hn::Rebind<uint32_t, Tag<T>>(), BitCast(Tag<uint64_t>(), winners));
        Partial<hn::Rebind<int32_t, Tag<T>>>(piece.count)
            .store(BitCast(narrow, low_halves), kernel.winners + at);
      }
    });
  }
}

template <class T>
void aggregate(const Aggregate<T>& kernel) {
  if (kernel.reduction == Reduction::max) {
    for_row_shares(kernel.csr, 2 * kernel.width + 4,
                   [&](int64_t begin, int64_t end) { maximum_rows(kernel, begin, end); });
  } else {
    add_messages(kernel, {kernel.csr, kernel.width, kernel.x, kernel.out}, false);
  }
}

// `dy` in the lanes where `edge` gave the maximum, and 0 in the others.
template <class T, class Piece>
HWY_INLINE Vector<T> won_by(int32_t edge, const int32_t* winners, const Piece& piece, Vector<T> dy) {
  const Tag<Id<T>> ids;
  const auto narrow = Partial<hn::Rebind<int32_t, Tag<T>>>(piece.count).load(winners);
  if constexpr (std::is_same_v<T, float>) {
    return IfThenElseZero(RebindMask(Tag<T>(), Eq(narrow, Set(ids, edge))), dy);
  } else {
    return IfThenElseZero(RebindMask(Tag<T>(), Eq(PromoteTo(ids, narrow), Set(ids, edge))), dy);
  }
}

template <class T>
void maximum_rows_backward(const AggregateBackward<T>& kernel, int64_t begin, int64_t end) {
  const Csr csr = kernel.transposed;
  const int64_t width = kernel.forward.width;
  const int32_t* winners = kernel.forward.winners;
  const T* weights = kernel.forward.weights;
  const T* dy = kernel.dy;
  for (int64_t row = begin; row < end; ++row) {
    for_vectors<T>(0, width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      const auto add_edge = [=](Vector<T> sum, int64_t position) TAILGRAD_INLINE {
        const int32_t edge = csr.edge_ids[position];
        const int64_t at = csr.columns[position] * width + column;
        return sum +
               won_by<T>(edge, winners + at, piece, piece.load(dy + at) * splat(weight_of(weights, edge)));
      };
      put(piece, sum_terms(piece, csr.offsets[row], csr.offsets[row + 1], add_edge), kernel.dx,
          row * width + column);
    });
  }
}

template <class T>
void weights_backward(const AggregateBackward<T>& kernel, int64_t begin, int64_t end) {
  const Aggregate<T>& forward = kernel.forward;
  const Csr& csr = forward.csr;
  const int64_t width = forward.width;
  for (int64_t row = begin; row < end; ++row) {
    const T* dy = kernel.dy + row * width;
    const int32_t* winners = forward.reduction == Reduction::max ? forward.winners + row * width : nullptr;
    const int32_t degree = csr.offsets[row + 1] - csr.offsets[row];
    const T divisor = forward.reduction == Reduction::mean ? static_cast<T>(degree) : 1;
    for (int32_t position = csr.offsets[row]; position < csr.offsets[row + 1]; ++position) {
      const int32_t edge = csr.edge_ids[position];
      const T* x = forward.x + csr.columns[position] * width;
      const Vector<T> products = sum_vectors<T>(width, [=](int64_t i, auto piece) TAILGRAD_INLINE {
        const Vector<T> product = piece.load(dy + i) * piece.load(x + i);
        return winners != nullptr ? won_by<T>(edge, winners + i, piece, product) : product;
      });
      const T slope = sum_of_lanes(products) / divisor;
      kernel.dweights.data[edge] = kernel.dweights.accumulate ? kernel.dweights.data[edge] + slope : slope;
    }
  }
}

template <class T>
void aggregate_backward(const AggregateBackward<T>& kernel) {
  const Aggregate<T>& forward = kernel.forward;
  const int64_t cost = 2 * forward.width + 4;
  if (kernel.dx.data != nullptr && forward.reduction == Reduction::max) {
    for_row_shares(kernel.transposed, cost,
                   [&](int64_t begin, int64_t end) { maximum_rows_backward(kernel, begin, end); });
  } else if (kernel.dx.data != nullptr) {
    add_messages(forward, {kernel.transposed, forward.width, kernel.dy, kernel.dx}, true);
  }
  if (kernel.dweights.data != nullptr) {
    for_row_shares(forward.csr, cost,
                   [&](int64_t begin, int64_t end) { weights_backward(kernel, begin, end); });
  }
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Aggregate, aggregate)
TAILGRAD_CPU_KERNEL(AggregateBackward, aggregate_backward)
