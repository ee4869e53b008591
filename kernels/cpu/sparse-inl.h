// The weighted sum of gathered rows, for message passing and edge attention.

#if defined(TAILGRAD_CPU_SPARSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_SPARSE_INL_H
#undef TAILGRAD_CPU_SPARSE_INL_H
#else
#define TAILGRAD_CPU_SPARSE_INL_H
#endif

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

// How many rows or edges ahead to fetch. The processor's own guesses leave half of main memory's bandwidth
// unused on gathered rows.
constexpr int64_t kAhead = 32;

// Whether the rows are too many for a core's own cache. If not, fetching ahead only costs instructions.
constexpr bool fetches_ahead(const Csr& csr, int64_t width) {
  return std::max(csr.rows, csr.edges / 4) * width > 1 << 18;
}

HWY_INLINE int64_t column_ahead(const Csr& csr, int64_t position) {
  return csr.columns[std::min<int64_t>(position + kAhead, csr.edges - 1)];
}

template <class T>
struct RowSums {
  Csr csr;
  int64_t width;
  const T* x;
  Output<T> out;
};

// Adds weight_at(i) times vector number i of a piece of `row`. A wide strip's weights and values would not
// all fit in registers, so each is used as soon as it is read.
template <class T, class Piece, class Sum, class WeightAt>
HWY_INLINE Sum add_weighted(const Piece& piece, const Sum& sum, const WeightAt& weight_at, const T* row) {
  if constexpr (std::is_same_v<Sum, Vector<T>>) {
    return MulAdd(weight_at(0), piece.load(row), sum);
  } else {
    return piece.make(
        [&](int i) TAILGRAD_INLINE { return MulAdd(weight_at(i), load(row + i * kLanes<T>), sum.at[i]); });
  }
}

// One piece of many rows at a time, since that loop's variables all fit in registers.
template <bool kFetches, class T, class Piece, class Weight>
HWY_NOINLINE void sum_pieces(const RowSums<T>& sums, int64_t begin, int64_t end, int64_t column,
                             const Piece piece, const Weight& weight) {
  const auto sum_edges = [piece, column](const RowSums<T>& all, const Weight& weight_of, int64_t row,
                                         int64_t from, int64_t to) TAILGRAD_INLINE {
    const T* x = all.x + column;
    auto sum = piece.splat(0);
    for (int64_t position = from; position < to; ++position) {
      if constexpr (kFetches) piece.fetch(x, column_ahead(all.csr, position) * all.width);
      sum = add_weighted(piece, sum, weight_of(row, position, column, std::bool_constant<kFetches>()),
                         x + all.csr.columns[position] * all.width);
    }
    return sum;
  };
  // These copies stay in registers only as long as no call sees them, so a hub's call gets the originals.
  const RowSums<T> own = sums;
  const Weight own_weight = weight;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = own.csr.offsets[row];
    const int64_t last = own.csr.offsets[row + 1];
    const int64_t at = row * own.width + column;
    if constexpr (kFetches) piece.fetch(own.out.data, at + kAhead * own.width);
    if (last - first > kLongestRun) [[unlikely]] {
      const auto run = [&sums, &weight, sum_edges, row](int64_t from, int64_t to)
                           TAILGRAD_INLINE { return sum_edges(sums, weight, row, from, to); };
      put(piece, sum_halves(first, last, kLongestRun, run), own.out, at);
    } else {
      put(piece, sum_edges(own, own_weight, row, first, last), own.out, at);
    }
  }
}

// Each row of `out` in [begin, end) gets the sum over its edges of the other end's row of x, times
// weight(row, position, column, fetches)(i) in the vector number i from `column`.
template <class T, class Weight>
void sum_rows(const RowSums<T>& sums, int64_t begin, int64_t end, const Weight& weight) {
  // A block's rows should still be in the first-level cache when their next strip's turn comes.
  const int64_t block = std::clamp<int64_t>(2048 / std::max<int64_t>(sums.width, 1), 4, kAhead);
  for (int64_t row = begin; row < end; row += block) {
    for_strips<T>(sums.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      if (fetches_ahead(sums.csr, sums.width)) {
        sum_pieces<true>(sums, row, std::min(row + block, end), column, piece, weight);
      } else {
        sum_pieces<false>(sums, row, std::min(row + block, end), column, piece, weight);
      }
    });
  }
}

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
