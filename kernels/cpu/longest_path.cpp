#include "kernels/longest_path.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/longest_path.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Calls walk(first, last, column, piece) with the nodes of each graph. A node reads what the one before has
// just stored, so narrow rows go by blocks, which need no mask that would hold up the load.
template <class T, class Walk>
HWY_INLINE void for_graphs(const LongestPath<T>& paths, const Walk& walk) {
  const int64_t cost = 8 * paths.width * divide_up(paths.incoming.rows, std::max(paths.graphs, 1));
  for_shares(paths.graphs, cost, [&](int64_t begin, int64_t end) {
    const int64_t wide = paths.width / kLanes<T> * kLanes<T>;
    for (int64_t graph = begin; graph < end; ++graph) {
      const auto walk_piece = [&](int64_t column, auto piece) TAILGRAD_INLINE {
        walk(paths.offsets[graph], paths.offsets[graph + 1], column, piece);
      };
      for (int64_t column = 0; column < wide; column += kLanes<T>) walk_piece(column, Whole<Tag<T>>());
      for_vectors<T, Block<T>>(wide, paths.width, walk_piece);
    }
  });
}

template <class T>
void longest_path(const LongestPath<T>& kernel) {
  const Csr csr = kernel.incoming;
  const int64_t width = kernel.width;
  for_graphs(kernel, [=](int32_t first, int32_t last, int64_t column, auto piece) TAILGRAD_INLINE {
    for (int32_t node = first; node < last; ++node) {
      auto start = piece.splat(0);
      bool waits = false;
      for (int32_t position = csr.offsets[node]; position < csr.offsets[node + 1]; ++position) {
        const int32_t earlier = csr.columns[position];
        if (earlier < first || earlier >= node) continue;
        const auto finish = piece.load(kernel.finishes + earlier * width + column);
        start = waits ? log_add_exp(start, finish) : finish;
        waits = true;
      }
      const int64_t at = node * width + column;
      piece.store(start, kernel.starts + at);
      piece.store(start + piece.load(kernel.durations + at), kernel.finishes + at);
    }
  });
}

template <class T>
void longest_path_backward(const LongestPathBackward<T>& kernel) {
  const LongestPath<T> forward = kernel.forward;
  const Csr csr = kernel.outgoing;
  const int64_t width = forward.width;
  for_graphs(forward, [=](int32_t first, int32_t last, int64_t column, auto piece) TAILGRAD_INLINE {
    for (int32_t node = last - 1; node >= first; --node) {
      const int64_t at = node * width + column;
      const auto finish = piece.load(forward.finishes + at);
      auto total = piece.load(kernel.dy + at);
      for (int32_t position = csr.offsets[node]; position < csr.offsets[node + 1]; ++position) {
        const int32_t later = csr.columns[position];
        if (later <= node || later >= last) continue;
        const int64_t other = later * width + column;
        total = MulAdd(Exp(finish - piece.load(forward.starts + other)), piece.load(kernel.totals + other),
                       total);
      }
      piece.store(total, kernel.totals + at);
      put(piece, total, kernel.ddurations, at);
    }
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(LongestPath, longest_path)
TAILGRAD_CPU_KERNEL(LongestPathBackward, longest_path_backward)
