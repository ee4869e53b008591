#include "kernels/map.h"

#include <utility>

#define HWY_TARGET_INCLUDE "kernels/cpu/map.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// One operand's part of a Plane. Within a row it is either contiguous or one repeated value.
template <class T>
struct Rows {
  const T* data;
  int64_t stride;
  bool repeats;

  template <class Piece>
  HWY_INLINE Vector<T> load(const Piece& piece, int64_t column) const {
    return repeats ? splat(*data) : piece.load(data + column);
  }
};

template <class T>
struct Plane {
  int64_t rows, width;
  Rows<T> a, b, c;
  Output<T> out;
  int64_t out_stride;
};

// Only this much is compiled for each formula. The loads of unused operands fall away.
template <class T, Formula kFormula>
void evaluate_plane(const Plane<T>& plane) {
  auto [rows, width, a, b, c, out, out_stride] = plane;
  for (int64_t row = 0; row < rows; ++row) {
    for_vectors<T>(0, width, [a = a, b = b, c = c, out = out](int64_t i, auto piece) TAILGRAD_INLINE {
      put(piece, evaluate<kFormula>(a.load(piece, i), b.load(piece, i), c.load(piece, i)), out, i);
    });
    a.data += a.stride;
    b.data += b.stride;
    c.data += c.stride;
    out.data += out_stride;
  }
}

template <class T, size_t... kFormulas>
void evaluate_plane(Formula formula, const Plane<T>& plane, std::index_sequence<kFormulas...> /*all*/) {
  static constexpr std::array kPlanes{evaluate_plane<T, static_cast<Formula>(kFormulas)>...};
  kPlanes[static_cast<size_t>(formula)](plane);
}

template <class T>
void evaluate_plane(Formula formula, const Plane<T>& plane) {
  evaluate_plane(formula, plane, std::make_index_sequence<static_cast<size_t>(Formula::count)>());
}

template <class T>
void copy_short_rows(int64_t rows, int64_t width, Rows<T> from, Output<T> out, int64_t out_stride) {
  with_ends<T>(width, [&](auto piece) TAILGRAD_INLINE {
    for (int64_t row = 0; row < rows; ++row, from.data += from.stride)
      put(piece, from.repeats ? piece.splat(*from.data) : piece.load(from.data), out, row * out_stride);
  });
}

constexpr int64_t kTileSize = 1024;

// Short rows would leave most lanes empty, so they are laid end to end in tiles.
template <class T>
void evaluate_short_rows(Formula formula, const Plane<T>& plane) {
  const int64_t width = plane.width;
  if (formula == Formula::copy)
    return copy_short_rows(plane.rows, width, plane.a, plane.out, plane.out_stride);
  HWY_ALIGN T tiles[4][kTileSize];
  for (int64_t row = 0, rows = 0; row < plane.rows; row += rows) {
    rows = std::min(plane.rows - row, kTileSize / width);
    const auto joined = [&](Rows<T> operand, T* tile) -> Rows<T> {
      operand.data += row * operand.stride;
      if (operand.stride == (operand.repeats ? 0 : width)) return operand;
      if (row == 0 || operand.stride != 0) copy_short_rows<T>(rows, width, operand, {tile}, width);
      return {tile, 0, false};
    };
    const Output<T> out{plane.out.data + row * plane.out_stride, plane.out.accumulate};
    const bool is_dense = plane.out_stride == width;
    evaluate_plane<T>(formula, {1, rows * width, joined(plane.a, tiles[0]), joined(plane.b, tiles[1]),
                                joined(plane.c, tiles[2]), is_dense ? out : Output<T>{tiles[3]}, 0});
    if (!is_dense) copy_short_rows<T>(rows, width, {tiles[3], width, false}, out, plane.out_stride);
  }
}

int64_t offset_of(const Axes& place, const Axes& strides) {
  return place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2] + place[3] * strides[3];
}

template <class T>
HWY_INLINE Plane<T> plane_at(const Map<T>& map, const Axes& place, int64_t rows, int64_t width) {
  const auto rows_of = [&](const Operand<T>& operand) TAILGRAD_INLINE -> Rows<T> {
    if (operand.data == nullptr) return {&operand.constant, 0, true};
    return {operand.data + offset_of(place, operand.strides), operand.strides[2], operand.strides[3] == 0};
  };
  const Output<T> out{map.out.data + offset_of(place, map.out_strides), map.out.accumulate};
  return {rows, width, rows_of(map.a), rows_of(map.b), rows_of(map.c), out, map.out_strides[2]};
}

template <class T>
bool is_spread(const Operand<T>& operand) {
  return operand.data != nullptr && operand.strides[3] != 0 && operand.strides[3] != 1;
}

template <class T>
bool is_spread(const Map<T>& map) {
  return map.out_strides[3] != 1 || is_spread(map.a) || is_spread(map.b) || is_spread(map.c);
}

template <class T>
void copy_spread(int64_t rows, int64_t width, Strided<T> from, Output<T> out, int64_t row_stride,
                 int64_t stride) {
  if (stride == 1 && from.row_stride == 1) return copy_matrix(rows, width, from, out, row_stride);
  if (row_stride == 1 && from.column_stride == 1)
    return copy_matrix(width, rows, from.transposed(), out, stride);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      T& value = out.data[row * row_stride + i * stride];
      value = out.accumulate ? value + *from.from(row, i).data : *from.from(row, i).data;
    }
  }
}

// Operands whose values lie apart, as in a transpose, pass through contiguous tiles.
template <class T>
void evaluate_spread(const Map<T>& map, const Axes& corner, int64_t rows, int64_t width) {
  const int64_t tile_rows = std::min<int64_t>(rows, 16);
  const int64_t tile_width = std::min(width, kTileSize / tile_rows);
  T tiles[4][kTileSize];
  for (int64_t row = 0; row < rows; row += tile_rows) {
    for (int64_t column = 0; column < width; column += tile_width) {
      Plane<T> plane = plane_at(map, {corner[0], corner[1], corner[2] + row, corner[3] + column},
                                std::min(rows - row, tile_rows), std::min(width - column, tile_width));
      const auto gather = [&](Rows<T>& operand, const Operand<T>& whole, T* tile) {
        if (!is_spread(whole)) return;
        copy_spread<T>(plane.rows, plane.width, {operand.data, operand.stride, whole.strides[3]}, {tile},
                       tile_width, 1);
        operand = {tile, tile_width, false};
      };
      gather(plane.a, map.a, tiles[0]);
      gather(plane.b, map.b, tiles[1]);
      gather(plane.c, map.c, tiles[2]);
      if (map.out_strides[3] == 1) {
        evaluate_plane(map.formula, plane);
        continue;
      }
      const Output<T> out = std::exchange(plane.out, {tiles[3]});
      plane.out_stride = tile_width;
      evaluate_plane(map.formula, plane);
      copy_spread<T>(plane.rows, plane.width, {tiles[3], tile_width}, out, map.out_strides[2],
                     map.out_strides[3]);
    }
  }
}

// Evaluates the points [begin, end), counted in row-major order, in the largest planes that they form.
template <class T>
void evaluate_points(const Map<T>& map, int64_t begin, int64_t end) {
  while (begin < end) {
    Axes place{};
    for (int64_t axis = kMaxRank - 1, rest = begin; rest > 0; rest /= map.extents[axis--]) {
      place[axis] = rest % map.extents[axis];
    }
    const int64_t width = std::min(map.extents[3] - place[3], end - begin);
    const bool one_row = width < map.extents[3] || map.extents[2] == 1;
    const int64_t rows = one_row ? 1 : std::min(map.extents[2] - place[2], (end - begin) / width);
    if (is_spread(map)) {
      evaluate_spread(map, place, rows, width);
    } else if (rows >= 8 && is_short_row<T>(width)) {
      evaluate_short_rows(map.formula, plane_at(map, place, rows, width));
    } else {
      evaluate_plane(map.formula, plane_at(map, place, rows, width));
    }
    begin += rows * width;
  }
}

template <class T>
void map(const Map<T>& unmerged) {
  // Plain arrays are the common case, and are often so short that merging would take most of the time.
  if (unmerged.size() == unmerged.extents[3] && !is_spread(unmerged)) {
    return for_shares(unmerged.size(), 2, [&](int64_t begin, int64_t end) {
      evaluate_plane(unmerged.formula, plane_at(unmerged, {0, 0, 0, begin}, 1, end - begin));
    });
  }
  const Map<T> map = unmerged.merged();
  for_shares(map.size(), 2, [&](int64_t begin, int64_t end) { evaluate_points(map, begin, end); });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Map, map)
