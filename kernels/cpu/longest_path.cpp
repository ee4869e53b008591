#include "kernels/longest_path.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/longest_path.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// A graph's nodes are those from `first` up to `last`.
struct Place {
  int32_t node, first, last;
};

// Calls visit(place, column, piece) for each node of each graph in turn. A node reads what the one before has
// just stored, so narrow rows go by blocks, which need no mask that would hold up the load. Its pieces do not
// wait for each other, so they are the inner loop.
template <bool kBackwards, class T, class Visit>
HWY_INLINE void for_nodes(const LongestPath<T>& paths, const Visit& visit) {
  const int64_t cost = 8 * paths.width * divide_up(paths.incoming.rows, std::max(paths.graphs, 1));
  for_shares(paths.graphs, cost, [&](int64_t begin, int64_t end) {
    const Visit own = visit;  // which no store can change
    const auto walk = [&](const auto& for_pieces) TAILGRAD_INLINE {
      for (int64_t graph = begin; graph < end; ++graph) {
        const int32_t first = paths.offsets[graph];
        const int32_t last = paths.offsets[graph + 1];
        for (int32_t step = 0; step < last - first; ++step) {
          const Place place{kBackwards ? last - 1 - step : first + step, first, last};
          for_pieces([&](int64_t column, auto piece) TAILGRAD_INLINE { own(place, column, piece); });
        }
      }
    };
    const int64_t width = paths.width;
    const int64_t wide = width / kLanes<T> * kLanes<T>;
    if (wide > 0) {
      walk([&](const auto& body) TAILGRAD_INLINE {
        for (int64_t column = 0; column < wide; column += kLanes<T>) body(column, Whole<Tag<T>>());
      });
    }
    for_vectors<T, Block<T>>(wide, width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      walk([&](const auto& body) TAILGRAD_INLINE { body(column, piece); });
    });
  });
}

template <class T>
void longest_path(const LongestPath<T>& kernel) {
  const Csr csr = kernel.incoming;
  const int64_t width = kernel.width;
  for_nodes<false>(kernel, [=](Place place, int64_t column, auto piece) TAILGRAD_INLINE {
    auto start = piece.splat(0);
    bool waits = false;
    for (int32_t position = csr.offsets[place.node]; position < csr.offsets[place.node + 1]; ++position) {
      const int32_t earlier = csr.columns[position];
      if (earlier < place.first || earlier >= place.node) continue;
      const auto finish = piece.load(kernel.finishes + earlier * width + column);
      start = waits ? log_add_exp(start, finish) : finish;
      waits = true;
    }
    const int64_t at = place.node * width + column;
    piece.store(start, kernel.starts + at);
    piece.store(start + piece.load(kernel.durations + at), kernel.finishes + at);
  });
}

template <class T>
void longest_path_backward(const LongestPathBackward<T>& kernel) {
  const LongestPath<T> forward = kernel.forward;
  const Csr csr = kernel.outgoing;
  const int64_t width = forward.width;
  for_nodes<true>(forward, [=](Place place, int64_t column, auto piece) TAILGRAD_INLINE {
    const int64_t at = place.node * width + column;
    const auto finish = piece.load(forward.finishes + at);
    auto total = piece.load(kernel.dy + at);
    for (int32_t position = csr.offsets[place.node]; position < csr.offsets[place.node + 1]; ++position) {
      const int32_t later = csr.columns[position];
      if (later <= place.node || later >= place.last) continue;
      const int64_t other = later * width + column;
      const auto passed = piece.load(kernel.totals + other);
      // Most nodes wait for only one, which gets all of their gradient.
      const bool alone = forward.incoming.offsets[later + 1] - forward.incoming.offsets[later] == 1;
      total =
          alone ? total + passed : MulAdd(Exp(finish - piece.load(forward.starts + other)), passed, total);
    }
    piece.store(total, kernel.totals + at);
    put(piece, total, kernel.ddurations, at);
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(LongestPath, longest_path)
TAILGRAD_CPU_KERNEL(LongestPathBackward, longest_path_backward)
