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

// One piece of many rows at a time, since that loop's variables all fit in registers.
template <bool kFetches, class T, class Piece, class Weight>
HWY_NOINLINE void sum_pieces(const RowSums<T>& sums, int64_t begin, int64_t end, int64_t column,
                             const Piece piece, const Weight weight) {
  const Csr csr = sums.csr;
  const int64_t width = sums.width;
  const T* x = sums.x + column;
  const Output<T> out{sums.out.data + column, sums.out.accumulate};
  for (int64_t row = begin; row < end; ++row) {
    if constexpr (kFetches) piece.fetch(out.data, (row + kAhead) * width);
    const auto add_edge = [=](auto sum, int64_t position) TAILGRAD_INLINE {
      if constexpr (kFetches) piece.fetch(x, column_ahead(csr, position) * width);
      return MulAdd(weight(row, position, column, piece), piece.load(x + csr.columns[position] * width), sum);
    };
    put(piece, sum_terms(piece, csr.offsets[row], csr.offsets[row + 1], add_edge), out, row * width);
  }
}

// Each row of `out` in [begin, end) gets the sum over its edges of the other end's row of x, times
// weight(row, position, column, piece).
template <class T, class Weight>
void sum_rows(const RowSums<T>& sums, int64_t begin, int64_t end, const Weight& weight) {
  const int64_t block = kAhead;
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
