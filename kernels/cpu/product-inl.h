// Matrix products on one thread, for the kernels that are made of them.

#if defined(TAILGRAD_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_PRODUCT_INL_H
#undef TAILGRAD_CPU_PRODUCT_INL_H
#else
#define TAILGRAD_CPU_PRODUCT_INL_H
#endif

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;

// The register tile is six rows of this many vectors, and takes three quarters of the registers.
constexpr int kTileVectors = kRegisters / 8;
constexpr int kTileRows = 6;
template <class T>
constexpr int64_t kPanelWidth = kTileVectors* kLanes<T>;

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

// out [rows, columns] = a [rows, depth] times b [depth, columns], plus `bias`, then ReLU.
template <class T>
struct Product {
  int64_t rows, columns, depth;
  Strided<T> a;
  Panels<T> b;
  Output<T> out;
  int64_t out_stride;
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
