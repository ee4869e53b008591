#include "kernels/attention.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/edge_attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sparse-inl.h"
#include "kernels/cpu/window-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// How a row's columns fall into heads, for any head width.
template <class T>
class HeadLayout {
 public:
  HeadLayout(const Attention<T>& attention, Scratch& scratch)
      : heads(attention.heads),
        head_width(attention.head_width),
        width(heads * head_width),
        spreads_(scratch.take<Spread>(divide_up(width, kLanes<T>))) {
    int32_t head = 0;
    int64_t head_end = head_width;
    for (int64_t column = 0; column < width; column += kLanes<T>) {
      hwy::MakeSigned<T> lanes[kLanes<T>];
      const int32_t first_head = head;
      for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
        lanes[lane] = head - first_head;
        if (column + lane + 1 < head_end) continue;
        ++head;
        head_end += head_width;
      }
      spreads_[column / kLanes<T>] = {SetTableIndices(Tag<T>(), lanes), first_head};
    }
  }

  bool has_whole_vectors() const { return head_width % kLanes<T> == 0; }

  // The vectors from `column` on, made of one value for each head. It reads up to a vector past those.
  template <bool kWholeVectors>
  HWY_INLINE auto spread(const T* by_head, int64_t column) const {
    return [by_head, spreads = spreads_ + static_cast<uint64_t>(column) / kLanes<T>](int i) TAILGRAD_INLINE {
      const T* first = by_head + spreads[i].first_head;
      return kWholeVectors ? splat(*first) : TableLookupLanes(load(first), spreads[i].lanes);
    };
  }

  int64_t heads, head_width, width;

 private:
  struct Spread {
    decltype(IndicesFromVec(Tag<T>(), Zero(Tag<hwy::MakeSigned<T>>()))) lanes;
    int32_t first_head;
  };
  Spread* spreads_;
};

// Room for [edges, heads] values, and for reading a vector from the last one.
template <class T>
T* take_by_head(Scratch& scratch, int64_t edges, int64_t heads) {
  return scratch.take<T>(edges * heads + kLanes<T>);
}

// [edges, heads]: each head's dot product of the edge's row of `by_row` and its column of `by_column`.
template <class T>
T* edge_dots(const HeadLayout<T> layout, const Csr& csr, const Window window, const T* by_row,
             const T* by_column, Scratch& scratch) {
  constexpr int64_t kBatch = 32;
  const int64_t heads = layout.heads;
  const int64_t head_width = layout.head_width;
  // Heads that tile a vector are multiplied as they lie. Any other head is first summed to one vector.
  const bool tiles = head_width > 0 && kLanes<T> % head_width == 0;
  const int64_t group = tiles ? head_width : kLanes<T>;
  T* dots = take_by_head<T>(scratch, window.edges, heads);
  T* products = scratch.take<T>(kBatch * heads * group + 2 * kLanes<T>);
  const Partial<Tag<T>> start((head_width - 1) % kLanes<T> + 1);  // whole vectors make up the rest of a head
  const int32_t* columns = csr.columns + window.first;
  const bool fetches = fetches_ahead(csr, layout.width);

  for (int64_t first = 0; first < window.edges; first += kBatch) {
    const int64_t count = std::min(window.edges - first, kBatch);
    for (int64_t edge = 0; edge < count; ++edge) {
      const T* a = by_row + (window.first_row + window.row_of[first + edge]) * layout.width;
      const T* b = by_column + columns[first + edge] * layout.width;
      if (fetches) {
        const int64_t b_ahead = column_ahead(csr, window.first + first + edge) * layout.width;
        for_strips<T>(layout.width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
          piece.fetch(a, kAhead * layout.width + i);
          piece.fetch(by_column, b_ahead + i);
        });
      }
      T* out = products + edge * heads * group;
      if (tiles) {
        for_vectors<T>(0, layout.width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
          store(piece.load(a + i) * piece.load(b + i), out + i);
        });
        continue;
      }
      for (int64_t head = 0; head < heads; ++head, a += head_width, b += head_width) {
        Vector<T> sum = start.load(a) * start.load(b);
        for (int64_t i = start.count; i < head_width; i += kLanes<T>)
          sum = MulAdd(load(a + i), load(b + i), sum);
        store(sum, out + head * group);
      }
    }
    sum_groups(products, count * heads, group);
    for (int64_t i = 0; i < count * heads; i += kLanes<T>)
      store(load(products + i), dots + first * heads + i);
  }
  return dots;
}

// One value for each head of each edge. They lie by edge id or, without `ids`, by position from `first`.
template <class T>
struct EdgeValues {
  const T* values;
  int64_t stride;
  const int32_t* ids = nullptr;
  int64_t first = 0;

  HWY_INLINE const T* at(int64_t position) const {
    return values + (ids != nullptr ? ids[position] : position - first) * stride;
  }
};

// Row r of `out` gets the sum over its edges of x[column], each head scaled by its weight.
template <class T>
void sum_by_head(const HeadLayout<T>& layout, const Csr& csr, int64_t begin, int64_t end, const T* x,
                 const EdgeValues<T>& weights, Output<T> out) {
  const auto sum = [&](auto whole_vectors) {
    const auto weight = [=, last = int64_t{csr.edges} - 1](int64_t, int64_t position, int64_t column,
                                                           auto fetches) TAILGRAD_INLINE {
      if (fetches && weights.ids != nullptr) fetch(weights.at(std::min(position + kAhead, last)), 0);
      return layout.template spread<decltype(whole_vectors)::value>(weights.at(position), column);
    };
    sum_rows<T>({csr, layout.width, x, out}, begin, end, weight);
  };
  layout.has_whole_vectors() ? sum(std::true_type()) : sum(std::false_type());
}

template <class T>
void sum_window(const HeadLayout<T>& layout, const Csr& csr, const Window& window, const T* x,
                const T* weights, Output<T> out) {
  sum_by_head(layout, csr, window.first_row, window.first_row + window.rows, x,
              {.values = weights, .stride = layout.heads, .first = window.first}, out);
}

// The attention weights [edges, heads] of a window.
template <class T>
T* attention_weights(const EdgeAttention<T>& kernel, const HeadLayout<T>& layout, const Window& window,
                     Scratch& scratch) {
  const int64_t heads = layout.heads;
  const T scale = kernel.attention.scale;
  const T* bias = kernel.bias;
  const int32_t* ids = kernel.csr.edge_ids + window.first;
  T* values = edge_dots(layout, kernel.csr, window, kernel.attention.q, kernel.attention.k, scratch);
  softmax_rows<T>(
      window, heads, scratch,
      [=](int64_t edge, int64_t head, auto piece) TAILGRAD_INLINE {
        const auto logit = piece.load(values + edge * heads + head) * piece.splat(scale);
        return bias != nullptr ? logit + piece.load(bias + ids[edge] * heads + head) : logit;
      },
      [=](int64_t edge, int64_t head, auto piece, auto weight)
          TAILGRAD_INLINE { piece.store(weight, values + edge * heads + head); });
  return values;
}

// `statistics` keeps the weights of as many edges as it has room for, two for each query, which in a sparse
// graph is all of them. The backward pass recomputes the others. Returns how many of a window's it keeps.
template <class T>
int64_t kept_edges(const EdgeAttention<T>& kernel, const Window& window) {
  const int64_t room = kernel.attention.statistics != nullptr ? int64_t{2} * kernel.csr.rows : 0;
  return std::min(room - window.first, window.edges);
}

template <class T>
void attend(const EdgeAttention<T>& kernel) {
  Scratch shared(Device::cpu);
  const HeadLayout<T> layout(kernel.attention, shared);
  for_row_shares(kernel.csr, 3 * layout.width + 16, [&](int64_t begin, int64_t end) {
    for_windows(kernel.csr, begin, end, [&](const Window& window, Scratch& scratch) {
      const T* weights = attention_weights(kernel, layout, window, scratch);
      if (const int64_t kept = kept_edges(kernel, window); kept > 0) {
        std::copy_n(weights, kept * layout.heads, kernel.attention.statistics + window.first * layout.heads);
      }
      sum_window<T>(layout, kernel.csr, window, kernel.attention.v, weights, {kernel.attention.out});
    });
  });
}

// Writes a window's dq and dbias. For the keys' side it leaves the weights and the dot products' gradients in
// `by_id` [edges, 2, heads].
template <class T>
void queries_backward(const EdgeAttentionBackward<T>& kernel, const HeadLayout<T>& layout,
                      const Window& window, T* by_id, Scratch& scratch) {
  const Attention<T>& attention = kernel.forward.attention;
  const Csr& csr = kernel.forward.csr;
  const int64_t heads = layout.heads;
  const int32_t* ids = csr.edge_ids + window.first;
  const T* weights = kept_edges(kernel.forward, window) == window.edges
                         ? attention.statistics + window.first * heads
                         : attention_weights(kernel.forward, layout, window, scratch);
  T* slopes = edge_dots(layout, csr, window, kernel.gradients.dy, attention.v, scratch);
  const auto reader = [heads](const T* values) {
    return [=](int64_t edge, int64_t head, auto piece)
               TAILGRAD_INLINE { return piece.load(values + edge * heads + head); };
  };
  softmax_rows_backward<T>(window, heads, reader(weights), reader(slopes),
                           [=, scale = attention.scale, dbias = kernel.dbias](
                               int64_t edge, int64_t head, auto piece, auto dlogit) TAILGRAD_INLINE {
                             if (dbias.data != nullptr) put(piece, dlogit, dbias, ids[edge] * heads + head);
                             const auto ddot = dlogit * piece.splat(scale);
                             T* kept = by_id + ids[edge] * (2 * heads) + head;
                             piece.store(piece.load(weights + edge * heads + head), kept);
                             piece.store(ddot, kept + heads);
                             piece.store(ddot, slopes + edge * heads + head);
                           });
  sum_window(layout, csr, window, attention.k, slopes, kernel.gradients.dq);
}

template <class T>
void attend_backward(const EdgeAttentionBackward<T>& kernel) {
  const Attention<T>& attention = kernel.forward.attention;
  const Csr& csr = kernel.forward.csr;
  Scratch shared(Device::cpu);
  const HeadLayout<T> layout(attention, shared);
  T* by_id = take_by_head<T>(shared, csr.edges, 2 * layout.heads);
  for_row_shares(csr, 4 * layout.width + 24, [&](int64_t begin, int64_t end) {
    for_windows(csr, begin, end, [&](const Window& window, Scratch& scratch) {
      queries_backward(kernel, layout, window, by_id, scratch);
    });
  });

  const auto kept_from = [&](const T* values) {
    return EdgeValues<T>{values, 2 * layout.heads, kernel.transposed.edge_ids};
  };
  for_row_shares(kernel.transposed, 2 * layout.width + 8, [&](int64_t begin, int64_t end) {
    const AttentionGradients<T>& gradients = kernel.gradients;
    sum_by_head(layout, kernel.transposed, begin, end, gradients.dy, kept_from(by_id), gradients.dv);
    sum_by_head(layout, kernel.transposed, begin, end, attention.q, kept_from(by_id + layout.heads),
                gradients.dk);
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(EdgeAttention, attend)
TAILGRAD_CPU_KERNEL(EdgeAttentionBackward, attend_backward)
