// Matrix products on one thread, for the kernels that are made of them.

#if defined(TAILGRAD_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_PRODUCT_INL_H
#undef TAILGRAD_CPU_PRODUCT_INL_H
#else
#define TAILGRAD_CPU_PRODUCT_INL_H
#endif

#include <utility>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;

// The register tile is six rows of this many vectors, and takes three quarters of the registers.
constexpr int kTileVectors = kRegisters / 8;
constexpr int kTileRows = 6;
template <class T>
constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

// A matrix whose values are read one by one, so that it may lie either way round.
template <class T>
struct Strided {
  const T* data;
  int64_t row_stride;
  int64_t column_stride = 1;

  Strided from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Strided transposed() const { return {data, column_stride, row_stride}; }
};

// A matrix that is read in whole vectors, also past its last column, as panels of kPanelWidth columns. By
// default it is a plain row-major matrix.
template <class T>
struct Panels {
  const T* data;
  int64_t row_stride;
  int64_t panel_stride = kPanelWidth<T>;
};

// A stride for rows of this width at which a column spreads over the cache's sets.
template <class T>
constexpr int64_t spread_stride(int64_t width) {
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  return round_up(width, kLanes<T>) + (round_up(width, kLanes<T>) % (4 * kLine) == 0 ? kLine : 0);
}

// Memory that will be needed next. A product fetches a little of it in each step of its inner loop, which
// hides the wait for main memory behind the arithmetic. Fetching any faster would stall the tile.
template <class T>
class Lookahead {
 public:
  struct Lines {
    const char* first = nullptr;
    int64_t step = 0;
  };

  // The fetches are spread over this many multiply-adds.
  explicit Lookahead(int64_t products) : steps_(products / (kTileRows * kPanelWidth<T>)+1) {}

  // At most kRanges times. The last range is fetched first.
  void add(const T* values, int64_t count) {
    if (count <= 0) return;
    ranges_[count_++] = {reinterpret_cast<const char*>(values), count * int64_t{sizeof(T)}};
    total_bytes_ += count * sizeof(T);
    pace_ = std::min(divide_up(total_bytes_, steps_), kCacheLine);
  }

  bool empty() const { return count_ == 0; }

  // What to fetch in the next steps.
  HWY_INLINE Lines take(int64_t steps) {
    Range& range = ranges_[count_ - 1];
    range.bytes -= steps * pace_;
    if (range.bytes > 0) return {std::exchange(range.start, range.start + steps * pace_), pace_};
    --count_;
    return {range.start, pace_};
  }

 private:
  static constexpr int kRanges = 8;
  struct Range {
    const char* start;
    int64_t bytes;
  };
  Range ranges_[kRanges];
  int count_ = 0;
  int64_t steps_, total_bytes_ = 0, pace_ = 0;
};

// out [rows, columns] = a [rows, depth] times b [depth, columns], plus `bias`, then ReLU.
template <class T>
struct Product {
  int64_t rows, columns, depth;
  Strided<T> a;
  Panels<T> b;
  Output<T> out;
  int64_t out_stride;
  Lookahead<T>* lookahead = nullptr;
  const T* bias = nullptr;
  bool relu = false;
};

template <class T>
void multiply(const Product<T>& product);

// Writes scale * `from` [rows, columns], one of whose strides is 1, to rows that are `out_stride` apart.
template <class T>
void copy_matrix(int64_t rows, int64_t columns, Strided<T> from, Output<T> out, int64_t out_stride,
                 T scale = 1);

// The same, and zeros fill up each row's last vector.
template <class T>
void copy_padded(int64_t rows, int64_t columns, Strided<T> from, T* out, int64_t out_stride, T scale = 1);

// Copies `from` into panels that each lie in one piece.
template <class T>
Panels<T> pack(Scratch& scratch, int64_t rows, int64_t columns, Strided<T> from);

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
