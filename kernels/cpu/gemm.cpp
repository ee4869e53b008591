#include "kernels/gemm.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// A block of b stays in the second-level cache while blocks of a's rows pass through the first.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockRows = 48;

struct Range {
  int64_t begin, end;
};

// Overwrites or adds to a part of `out` what a range of k contributes.
template <class T>
void multiply_part(const Gemm<T>& gemm, Range rows, Range columns, Range depths, Output<T> out) {
  const auto a = gemm.transpose_a ? Strided<T>{gemm.a, 1, gemm.m} : Strided<T>{gemm.a, gemm.k};
  const auto b = gemm.transpose_b ? Strided<T>{gemm.b, 1, gemm.k} : Strided<T>{gemm.b, gemm.n};
  // Packing pays if b's rows are far apart and are read often.
  const bool in_place = !gemm.transpose_b && gemm.n % kLanes<T> == 0 &&
                        (gemm.n <= 2 * kPanelWidth<T> || rows.end - rows.begin <= 4 * kTileRows);

  for (int64_t column = columns.begin; column < columns.end; column += kBlockColumns) {
    const int64_t width = std::min(columns.end - column, kBlockColumns);
    for (int64_t first = depths.begin; first < depths.end; first += kBlockDepth) {
      const int64_t depth = std::min(depths.end - first, kBlockDepth);
      const bool is_last = first + depth == depths.end;
      Scratch scratch(Device::cpu);
      const Strided<T> block = b.from(first, column);
      const Panels<T> panels = in_place ? Panels<T>{block.data, gemm.n} : pack(scratch, depth, width, block);
      Lookahead<T> ahead((rows.end - rows.begin) * width * depth);
      if (gemm.transpose_a && !gemm.transpose_b && width == gemm.n) {
        const int64_t next = std::min(gemm.k - (first + depth), kBlockDepth);
        ahead.add(gemm.a + (first + depth) * gemm.m, next * gemm.m);
        ahead.add(gemm.b + (first + depth) * gemm.n, next * gemm.n);
      }
      for (int64_t row = rows.begin; row < rows.end; row += kBlockRows) {
        if (!gemm.transpose_a && depth == gemm.k && width == gemm.n) {
          const int64_t next_row = std::min(row + kBlockRows, rows.end);
          const int64_t next = std::min(rows.end - next_row, kBlockRows);
          ahead = Lookahead<T>(kBlockRows * width * depth);
          ahead.add(out.data + next_row * gemm.n, next * gemm.n);
          ahead.add(gemm.a + next_row * gemm.k, next * gemm.k);
        }
        multiply<T>({.rows = std::min(rows.end - row, kBlockRows),
                     .columns = width,
                     .depth = depth,
                     .a = a.from(row, first),
                     .b = panels,
                     .out = {out.data + row * gemm.n + column, out.accumulate || first > depths.begin},
                     .out_stride = gemm.n,
                     .lookahead = &ahead,
                     .bias = is_last && gemm.bias != nullptr ? gemm.bias + column : nullptr,
                     .relu = is_last && gemm.relu});
      }
    }
  }
}

// For the ways of multiplying that cannot do this in their registers.
template <class T>
void add_bias_and_relu(const Gemm<T>& gemm) {
  const Axes extents{1, 1, gemm.m, gemm.n};
  const Axes strides{0, 0, gemm.n, 1};
  const Operand<T> out{gemm.out.data, strides};
  if (gemm.bias != nullptr) Map<T>{Formula::add, extents, gemm.out, out, {gemm.bias}, {}, strides}.cpu();
  if (gemm.relu) Map<T>{Formula::relu, extents, gemm.out, out, {}, {}, strides}.cpu();
}

// A weight's gradient is a small matrix and a long sum, so here threads divide the sum.
template <class T>
void multiply_deep(const Gemm<T>& gemm) {
  Gemm<T> plain = gemm;
  plain.bias = nullptr;
  plain.relu = false;
  const BlockSum<T> sum{.count = gemm.k,
                        .cost = gemm.m * gemm.n / kProductsPerValue + gemm.m + gemm.n,
                        .size = gemm.m * gemm.n,
                        .block = 16 * kBlockDepth};
  sum.into(gemm.out, [&](int64_t begin, int64_t end, T* sums) {
    if (begin == end) std::fill_n(sums, sum.size, T{0});
    multiply_part(plain, {0, gemm.m}, {0, gemm.n}, {begin, end}, {sums});
  });
  add_bias_and_relu(gemm);
}

// out[i] = a[i] . b for rows of a [count, depth]. A tile would have one lane to work with.
template <class T>
void multiply_by_vector(const T* a, int64_t count, int64_t depth, const T* b, Output<T> out) {
  for_shares(count, depth + 16, [&](int64_t begin, int64_t end) {
    put_sums(
        begin, end, [=](int64_t row) TAILGRAD_INLINE { return dot_lanes(a + row * depth, b, depth); }, out);
  });
}

template <class T>
void multiply_matrices(const Gemm<T>& gemm) {
  const Range rows{0, gemm.m};
  const Range columns{0, gemm.n};
  const Range depths{0, gemm.k};
  if (gemm.k == 0 || gemm.k > std::max({2 * gemm.m, 2 * gemm.n, kBlockDepth})) {
    multiply_deep(gemm);
  } else if (gemm.m >= gemm.n) {
    for_shares(
        gemm.m, gemm.n * gemm.k / kProductsPerValue + gemm.n + gemm.k,
        [&](int64_t begin, int64_t end) { multiply_part(gemm, {begin, end}, columns, depths, gemm.out); });
  } else {
    constexpr int64_t kWidth = kPanelWidth<T>;
    const int64_t cost = kWidth * (gemm.m * gemm.k / kProductsPerValue + gemm.m + gemm.k);
    for_shares(divide_up(gemm.n, kWidth), cost, [&](int64_t begin, int64_t end) {
      multiply_part(gemm, rows, {begin * kWidth, std::min(end * kWidth, gemm.n)}, depths, gemm.out);
    });
  }
}

template <class T>
void gemm(const Gemm<T>& gemm) {
  if (gemm.m == 0 || gemm.n == 0) return;
  if (gemm.n == 1 && (gemm.m == 1 || !gemm.transpose_a)) {
    multiply_by_vector(gemm.a, gemm.m, gemm.k, gemm.b, gemm.out);
  } else if (gemm.m == 1 && gemm.transpose_b) {
    multiply_by_vector(gemm.b, gemm.n, gemm.k, gemm.a, gemm.out);
  } else if (gemm.n == 1) {
    // A column lies in memory as a row does, and a row fills the lanes.
    multiply_matrices<T>({.m = 1, .n = gemm.m, .k = gemm.k, .a = gemm.b, .b = gemm.a, .out = gemm.out});
  } else {
    return multiply_matrices(gemm);
  }
  add_bias_and_relu(gemm);
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Gemm, gemm)
