#define HWY_TARGET_INCLUDE "kernels/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T, int kRows, int kVectors>
struct Tile {
  // Calls body(sum, row, vector) for each register.
  template <class Body>
  HWY_INLINE void each(const Body& body) {
    TAILGRAD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TAILGRAD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) body(sums[row][vector], row, vector);
    }
  }

  Vector<T> sums[kRows][kVectors];
};

// Multiplies `tiles` tiles' rows of a, from `first_row`, by one panel. Only its last vector can be partial.
template <class T, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Product<T>& panel, int64_t first_row, int64_t tiles) {
  constexpr int64_t kLast = (kVectors - 1) * kLanes<T>;
  const int64_t row_stride = panel.a.row_stride;
  const int64_t depth_stride = panel.a.column_stride;
  const int64_t b_stride = panel.b.row_stride;
  const Partial<Tag<T>> last(panel.columns - kLast);
  const auto load_piece = [&](const T* row, int vector) TAILGRAD_INLINE {
    return vector + 1 < kVectors ? load(row + vector * kLanes<T>) : last.load(row + kLast);
  };

  for (; tiles > 0; --tiles, first_row += kRows) {
    Tile<T, kRows, kVectors> tile;
    tile.each([](auto& sum, int, int) TAILGRAD_INLINE { sum = splat<T>(0); });
    const T* a = panel.a.data + first_row * row_stride;
    const T* b = panel.b.data;
    // A narrow tile has no load to spare.
    constexpr bool kFetches = kVectors > 1;
    Lookahead::Lines ahead{reinterpret_cast<const char*>(b)};
    if (kFetches && panel.lookahead != nullptr && !panel.lookahead->empty())
      ahead = panel.lookahead->take(panel.depth);
    for (int64_t left = panel.depth; left > 0; --left, a += depth_stride, b += b_stride) {
      if constexpr (kFetches) {
        __builtin_prefetch(ahead.first, 0, 2);
        ahead.first += ahead.step;
      }
      const auto b_row = Strip<T, kVectors>().load(b);
      tile.each([&](auto& sum, int row, int vector)
                    TAILGRAD_INLINE { sum = MulAdd(splat(a[row * row_stride]), b_row.at[vector], sum); });
    }

    const int64_t out_stride = panel.out_stride;
    T* out = panel.out.data + first_row * out_stride;
    if (panel.out.accumulate) {
      tile.each([&](auto& sum, int row, int vector)
                    TAILGRAD_INLINE { sum += load_piece(out + row * out_stride, vector); });
    }
    if (panel.bias != nullptr) {
      tile.each([&](auto& sum, int, int vector) TAILGRAD_INLINE { sum += load_piece(panel.bias, vector); });
    }
    if (panel.relu) tile.each([](auto& sum, int, int) TAILGRAD_INLINE { sum = relu(sum); });
    const auto store_tile = [&](const auto& last_piece) TAILGRAD_INLINE {
      tile.each([&](auto& sum, int row, int vector) TAILGRAD_INLINE {
        if (vector + 1 < kVectors) return store(sum, out + row * out_stride + vector * kLanes<T>);
        last_piece.store(sum, out + row * out_stride + kLast);
      });
    };
    last.count == kLanes<T> ? store_tile(Whole<Tag<T>>()) : store_tile(last);
  }
}

template <class T, int kVectors = kTileVectors>
HWY_INLINE void multiply_panel(const Product<T>& panel) {
  if constexpr (kVectors > 1) {
    if (panel.columns <= (kVectors - 1) * kLanes<T>) return multiply_panel<T, kVectors - 1>(panel);
  }
  // A narrow tile needs more rows to keep the multipliers busy.
  constexpr int kRows = kVectors == kTileVectors ? kTileRows : 8;
  const int64_t left = panel.rows % kRows;
  if (panel.rows >= kRows) multiply_tiles<T, kRows, kVectors>(panel, 0, panel.rows / kRows);
  if (left >= 4) multiply_tiles<T, 4, kVectors>(panel, panel.rows - left, 1);
  if (left % 4 >= 2) multiply_tiles<T, 2, kVectors>(panel, panel.rows - left % 4, 1);
  if (left % 2 == 1) multiply_tiles<T, 1, kVectors>(panel, panel.rows - 1, 1);
}

// The vector whose block number i is block_at(first + i).
template <class D, class BlockAt>
HWY_INLINE hn::Vec<D> join_blocks(D d, int first, const BlockAt& block_at) {
  constexpr int kBlocks = MaxLanes(D()) / kBlockLanes<hn::TFromD<D>>;
  if constexpr (kBlocks == 1) {
    return block_at(first);
  } else {
    const hn::Half<D> half;
    return Combine(d, join_blocks(half, first + kBlocks / 2, block_at), join_blocks(half, first, block_at));
  }
}

// Transposes the square that each block of these vectors forms.
template <class T>
HWY_INLINE void transpose_blocks(Vectors<T, kBlockLanes<T>>& squares) {
  const Tag<T> d;
  TAILGRAD_UNROLL
  for (int round = 1; round < kBlockLanes<T>; round *= 2) {
    squares = squares.make([&](int i) TAILGRAD_INLINE {
      const Vector<T> upper = squares.at[i / 2];
      const Vector<T> lower = squares.at[i / 2 + kBlockLanes<T> / 2];
      return i % 2 == 0 ? InterleaveLower(d, upper, lower) : InterleaveUpper(d, upper, lower);
    });
  }
}

// Calls write(piece, vector, row, column) for each vector of the rows of `from`.
template <class T, class Write>
HWY_INLINE void read_matrix(int64_t rows, int64_t columns, Strided<T> from, const Write& write) {
  if (from.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      for_vectors<T>(0, columns, [&](int64_t column, auto piece) TAILGRAD_INLINE {
        write(piece, piece.load(from.data + row * from.row_stride + column), row, column);
      });
    }
    return;
  }
  for_vectors<T>(0, columns, [&](int64_t column, auto across) TAILGRAD_INLINE {
    for_vectors<T, Block<T>>(0, rows, [&](int64_t row, auto down) TAILGRAD_INLINE {
      const T* corner = from.data + column * from.column_stride + row;
      auto squares = Vectors<T, kBlockLanes<T>>::make([&](int i) TAILGRAD_INLINE {
        return join_blocks(Tag<T>(), 0, [&](int block) TAILGRAD_INLINE {
          const int lane = block * kBlockLanes<T> + i;
          return lane < across.count ? down.load(corner + lane * from.column_stride) : down.splat(0);
        });
      });
      transpose_blocks<T>(squares);
      TAILGRAD_UNROLL
      for (int i = 0; i < kBlockLanes<T>; ++i) {
        if (i < down.count) write(across, squares.at[i], row + i, column);
      }
    });
  });
}

}  // namespace

template <class T>
void multiply(const Product<T>& product) {
  if (product.columns == 0) return;
  if (product.columns <= kPanelWidth<T>) return multiply_panel(product);
  Product<T> panel = product;
  for (int64_t column = 0; column < product.columns; column += kPanelWidth<T>) {
    panel.columns = std::min(product.columns - column, kPanelWidth<T>);
    panel.b.data = product.b.data + column / kPanelWidth<T> * product.b.panel_stride;
    panel.out.data = product.out.data + column;
    if (product.bias != nullptr) panel.bias = product.bias + column;
    multiply_panel(panel);
  }
}

template <class T>
void copy_matrix(int64_t rows, int64_t columns, Strided<T> from, Output<T> out, int64_t out_stride, T scale) {
  read_matrix(rows, columns, from, [=](auto piece, auto vector, int64_t row, int64_t column) TAILGRAD_INLINE {
    put(piece, vector * splat(scale), out, row * out_stride + column);
  });
}

template <class T>
void copy_padded(int64_t rows, int64_t columns, Strided<T> from, T* out, int64_t out_stride, T scale) {
  read_matrix(rows, columns, from, [=](auto, auto vector, int64_t row, int64_t column) TAILGRAD_INLINE {
    store(vector * splat(scale), out + row * out_stride + column);
  });
}

template <class T>
Panels<T> pack(Scratch& scratch, int64_t rows, int64_t columns, Strided<T> from) {
  const int64_t width = std::min(round_up(columns, kLanes<T>), kPanelWidth<T>);
  T* panels = scratch.take<T>(rows * round_up(columns, kPanelWidth<T>));
  for (int64_t column = 0; column < columns; column += width) {
    copy_padded(rows, std::min(columns - column, width), from.from(0, column), panels + column * rows, width);
  }
  return {panels, width, rows * width};
}

#define TAILGRAD_INSTANTIATE_PRODUCTS(T)                                          \
  template void multiply(const Product<T>&);                                      \
  template void copy_matrix(int64_t, int64_t, Strided<T>, Output<T>, int64_t, T); \
  template void copy_padded(int64_t, int64_t, Strided<T>, T*, int64_t, T);        \
  template Panels<T> pack(Scratch&, int64_t, int64_t, Strided<T>)
TAILGRAD_INSTANTIATE_PRODUCTS(float);
TAILGRAD_INSTANTIATE_PRODUCTS(double);

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
