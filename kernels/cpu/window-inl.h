// The softmax over each row's edges, for segment softmax and edge attention. Most rows have one or two edges,
// so a loop for each row would mostly be mispredicted branches. These loops run over the edges of many rows.

#if defined(TAILGRAD_CPU_WINDOW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_WINDOW_INL_H
#undef TAILGRAD_CPU_WINDOW_INL_H
#else
#define TAILGRAD_CPU_WINDOW_INL_H
#endif

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

constexpr int64_t kWindowRows = 128;
constexpr int64_t kWindowEdges = 256;

// Consecutive rows with at most kWindowEdges edges in all, or one row of any length.
struct Window {
  int64_t first_row, rows;
  int64_t first, edges;   // positions in the Csr
  const int32_t* row_of;  // for each of the edges, counted from `first_row`
};

// Calls body(window, scratch) for windows that cover the rows [begin, end).
template <class Body>
HWY_INLINE void for_windows(const Csr& csr, int64_t begin, int64_t end, const Body& body) {
  constexpr int kMarks = 4;
  while (begin < end) {
    const int32_t* offsets = csr.offsets + begin;
    const int32_t first = offsets[0];
    int64_t rows = std::min(end - begin, kWindowRows);
    if (offsets[rows] - first > kWindowEdges) {
      rows = std::upper_bound(offsets + 2, offsets + rows + 1, first + kWindowEdges) - offsets - 1;
    }
    const int64_t edges = offsets[rows] - first;

    // Each row marks a few edges more than it may have, and the next rows correct that.
    Scratch scratch(Device::cpu);
    auto* row_of = scratch.take<int32_t>(edges + kMarks);
    const hn::FixedTag<int32_t, kMarks> d;
    for (int32_t row = 0; row < rows; ++row) {
      int32_t edge = offsets[row] - first;
      do {
        StoreU(Set(d, row), d, row_of + edge);
        edge += kMarks;
      } while (edge < offsets[row + 1] - first);
    }
    body(Window{begin, rows, first, edges, row_of}, scratch);
    begin += rows;
  }
}

// An edge's heads go across the lanes of a short vector.
template <class T>
using Heads = hn::Full128<T>;
template <class T>
constexpr int64_t kHeadLanes = MaxLanes(Heads<T>());

// Combines the terms of each row's edges into totals [rows, kHeadLanes], starting from `identity`. Each edge
// stores its row's total so far, so that no branch looks for the row's end.
template <class T, class Term, class Combine>
HWY_INLINE void scan_rows(const Window window, T identity, const Term& term, const Combine& combine,
                          T* totals) {
  const Heads<T> d;
  const hn::RebindToSigned<Heads<T>> flags;
  auto total = Set(d, identity);
  int32_t previous = 0;
  for (int64_t edge = 0; edge < window.edges; ++edge) {
    const int32_t row = window.row_of[edge];
    const auto continues = MaskFromVec(BitCast(d, Set(flags, row == previous ? -1 : 0)));
    total = combine(IfThenElse(continues, total, Set(d, identity)), term(edge));
    StoreU(total, d, totals + row * kHeadLanes<T>);
    previous = row;
  }
}

template <class T, class Term>
HWY_INLINE void total_rows(const Window& window, const Term& term, T* sums) {
  if (window.rows > 1)
    return scan_rows<T>(window, 0, term, [](auto a, auto b) TAILGRAD_INLINE { return a + b; }, sums);
  const Whole<Heads<T>> piece;
  const auto add_term = [=](auto sum, int64_t edge) TAILGRAD_INLINE { return sum + term(edge); };
  piece.store(sum_terms(piece, 0, window.edges, add_term), sums);
}

// Calls write(edge, head, piece, weights) with the softmax of logit(edge, head, piece) over each row.
template <class T, class Logit, class Write>
HWY_INLINE void softmax_rows(const Window window, int64_t heads, Scratch& scratch, const Logit logit,
                             const Write write) {
  constexpr int64_t kStep = kHeadLanes<T>;
  const Heads<T> d;
  T* powers = scratch.take<T>(round_up(window.edges * kStep, kLanes<T>));
  HWY_ALIGN T totals[kWindowRows * kStep];
  const auto total_of = [&](int64_t edge)
                            TAILGRAD_INLINE { return Load(d, totals + window.row_of[edge] * kStep); };
  const auto power_of = [=](int64_t edge) TAILGRAD_INLINE { return Load(d, powers + edge * kStep); };

  for_vectors<T, Heads<T>>(0, heads, [&](int64_t head, auto piece) TAILGRAD_INLINE {
    const auto keep_logit = [&](int64_t edge) TAILGRAD_INLINE {
      const auto value = logit(edge, head, piece);
      Store(value, d, powers + edge * kStep);
      return value;
    };
    // A NaN may escape the maximum, but not the sum.
    scan_rows(
        window, std::numeric_limits<T>::lowest(), keep_logit,
        [](auto a, auto b) TAILGRAD_INLINE { return Max(a, b); }, totals);
    for (int64_t edge = 0; edge < window.edges; ++edge)
      Store(power_of(edge) - total_of(edge), d, powers + edge * kStep);
    for (int64_t i = 0; i < window.edges * kStep; i += kLanes<T>) {
      store(exp2_of_negative(load(powers + i) * splat(std::numbers::log2e_v<T>)), powers + i);
    }
    total_rows(window, power_of, totals);
    for (int64_t edge = 0; edge < window.edges; ++edge)
      write(edge, head, piece, power_of(edge) / total_of(edge));
  });
}

// Calls write(edge, head, piece, dlogits), given the softmax's result and its gradient in the same way.
template <class T, class Weight, class Slope, class Write>
HWY_INLINE void softmax_rows_backward(const Window window, int64_t heads, const Weight weight,
                                      const Slope slope, const Write write) {
  HWY_ALIGN T totals[kWindowRows * kHeadLanes<T>];
  for_vectors<T, Heads<T>>(0, heads, [&](int64_t head, auto piece) TAILGRAD_INLINE {
    total_rows(
        window,
        [=](int64_t edge) TAILGRAD_INLINE { return weight(edge, head, piece) * slope(edge, head, piece); },
        totals);
    for (int64_t edge = 0; edge < window.edges; ++edge) {
      const auto total = Load(Heads<T>(), totals + window.row_of[edge] * kHeadLanes<T>);
      write(edge, head, piece, weight(edge, head, piece) * (slope(edge, head, piece) - total));
    }
  });
}

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
