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

// Adds to a tile what `product` asks for, and stores it. Only its last vector can be partial.
template <class T, int kRows, int kVectors, class Last>
HWY_INLINE void finish_tile(Tile<T, kRows, kVectors>& tile, const Product<T>& product, const Last& last,
                            T* out, int64_t column) {
  const auto load_piece = [&](const T* row, int vector) TAILGRAD_INLINE {
    return vector + 1 < kVectors ? load(row + vector * kLanes<T>) : last.load(row + vector * kLanes<T>);
  };
  const auto each_in_out = [&, stride = product.out_stride](const auto& body) TAILGRAD_INLINE {
    T* row = out;
    tile.each([&](auto& sum, int, int vector) TAILGRAD_INLINE {
      // Otherwise the compiler works out every address beforehand, and keeps them on the stack.
      asm("" : "+r"(row));
      body(sum, row, vector);
      if (vector + 1 == kVectors) row += stride;
    });
  };
  if (product.out.accumulate)
    each_in_out([&](auto& sum, T* row, int vector) TAILGRAD_INLINE { sum += load_piece(row, vector); });
  if (product.bias != nullptr) {
    tile.each([&](auto& sum, int, int vector)
                  TAILGRAD_INLINE { sum += load_piece(product.bias + column, vector); });
  }
  if (product.relu) tile.each([](auto& sum, int, int) TAILGRAD_INLINE { sum = relu(sum); });
  each_in_out([&](auto& sum, T* row, int vector) TAILGRAD_INLINE {
    if (vector + 1 < kVectors) return store(sum, row + vector * kLanes<T>);
    last.store(sum, row + vector * kLanes<T>);
  });
}

// Multiplies `tiles` tiles' rows of a, from `first_row`, by the panel that starts at `column`.
template <class T, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Product<T>& product, int64_t column, int64_t first_row,
                                 int64_t tiles) {
  const int64_t row_stride = product.a.row_stride;
  const int64_t depth_stride = product.a.column_stride;
  const int64_t b_stride = product.b.row_stride;
  const T* const panel =
      product.b.data + static_cast<uint64_t>(column) / kPanelWidth<T> * product.b.panel_stride;
  const int64_t last_lanes = product.columns - column - (kVectors - 1) * kLanes<T>;

  for (; tiles > 0; --tiles, first_row += kRows) {
    Tile<T, kRows, kVectors> tile;
    tile.each([](auto& sum, int, int) TAILGRAD_INLINE { sum = splat<T>(0); });
    const T* a = product.a.data + first_row * row_stride;
    const T* b = panel;
    // A narrow tile has no load to spare.
    constexpr bool kFetches = kVectors > 1;
    typename Lookahead<T>::Lines ahead{reinterpret_cast<const char*>(b)};
    if (kFetches && product.lookahead != nullptr && !product.lookahead->empty())
      ahead = product.lookahead->take(product.depth);
    for (int64_t left = product.depth; left > 0; --left, a += depth_stride, b += b_stride) {
      if constexpr (kFetches) {
        __builtin_prefetch(ahead.first, 0, 2);
        ahead.first += ahead.step;
      }
      const auto b_row = Strip<T, kVectors>().load(b);
      tile.each([&](auto& sum, int row, int vector)
                    TAILGRAD_INLINE { sum = MulAdd(splat(a[row * row_stride]), b_row.at[vector], sum); });
    }
    T* out = product.out.data + first_row * product.out_stride + column;
    if (last_lanes >= kLanes<T>) {
      finish_tile(tile, product, Whole<Tag<T>>(), out, column);
    } else {
      finish_tile(tile, product, Partial<Tag<T>>(last_lanes), out, column);
    }
  }
}

// One tile of `rows` rows, which are at most kRows.
template <class T, int kRows, int kVectors>
HWY_INLINE void multiply_rest(const Product<T>& product, int64_t column, int64_t first_row, int64_t rows) {
  if (rows == kRows) return multiply_tiles<T, kRows, kVectors>(product, column, first_row, 1);
  if constexpr (kRows > 1) multiply_rest<T, kRows - 1, kVectors>(product, column, first_row, rows);
}

template <class T, int kVectors = kTileVectors>
HWY_INLINE void multiply_panel(const Product<T>& product, int64_t column) {
  if constexpr (kVectors > 1) {
    if (product.columns - column <= (kVectors - 1) * kLanes<T>)
      return multiply_panel<T, kVectors - 1>(product, column);
  }
  // A tile with few sums waits for each in turn. So a narrow one has more rows, and the last two share
  // theirs.
  constexpr int kRows = kVectors == kTileVectors ? kTileRows : 8;
  int64_t tiles = product.rows / kRows;
  if (const int64_t left = product.rows % kRows; tiles > 0 && left > 0 && left * kVectors < 6) --tiles;
  if (tiles > 0) multiply_tiles<T, kRows, kVectors>(product, column, 0, tiles);
  for (int64_t row = tiles * kRows, rows = 0; row < product.rows; row += rows) {
    rows = product.rows - row > kRows ? (product.rows - row + 1) / 2 : product.rows - row;
    multiply_rest<T, kRows - 1, kVectors>(product, column, row, rows);
  }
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
  if (from.column_stride == 1 && columns <= 4 * kLanes<T>) {  // A loop over so short a row would not pay.
    return for_vectors<T>(0, columns, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      for (int64_t row = 0; row < rows; ++row)
        write(piece, piece.load(from.data + row * from.row_stride + column), row, column);
    });
  }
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
  for (int64_t column = 0; column < product.columns; column += kPanelWidth<T>)
    multiply_panel(product, column);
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
