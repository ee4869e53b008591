#include "kernels/layer_norm.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Rows go through each stage a group at a time. One row's stages would each wait for the one before.
constexpr int64_t kGroup = 16;

// One number for each row of a group.
template <class T>
struct RowMeans {
  // term(row, column, piece) gives the values to average.
  template <class Term>
  HWY_INLINE RowMeans(int64_t rows, int64_t width, const Term& term) {
    for (int64_t row = 0; row < rows; ++row) {
      store(sum_vectors<T>(width, [=](int64_t i, auto piece) TAILGRAD_INLINE { return term(row, i, piece); }),
            of + row * kLanes<T>);
    }
    sum_groups(of, rows, kLanes<T>);
    for (int64_t row = 0; row < rows; row += kLanes<T>)
      store(load(of + row) / splat(static_cast<T>(width)), of + row);
  }

  HWY_ALIGN T of[(kGroup + 2) * kLanes<T>];
};

template <class T>
void normalize_group(const NormalizeRows<T> norm, int64_t first, int64_t rows) {
  const int64_t width = norm.width;
  const T* x = norm.x + first * width;
  const RowMeans<T> means(rows, width, [=](int64_t row, int64_t i, auto piece) TAILGRAD_INLINE {
    return piece.load(x + row * width + i);
  });
  const auto centred = [=, &means](int64_t row, int64_t i, auto piece)
                           TAILGRAD_INLINE { return piece.load(x + row * width + i) - splat(means.of[row]); };
  const RowMeans<T> variances(rows, width, [=](int64_t row, int64_t i, auto piece) TAILGRAD_INLINE {
    return centred(row, i, piece) * centred(row, i, piece);
  });
  T scales[kGroup];
  for (int64_t row = 0; row < rows; row += kLanes<T>) {
    store(splat<T>(1) / Sqrt(load(variances.of + row) + splat(norm.epsilon)), scales + row);
  }
  for (int64_t row = 0; row < rows; ++row) {
    norm.statistics[2 * (first + row)] = means.of[row];
    norm.statistics[2 * (first + row) + 1] = scales[row];
    T* out = norm.out + (first + row) * width;
    for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
      const Vector<T> normal = centred(row, i, piece) * splat(scales[row]);
      piece.store(MulAdd(normal, piece.load(norm.gain + i), piece.load(norm.bias + i)), out + i);
    });
  }
}

template <class T>
void normalize(const NormalizeRows<T>& kernel) {
  for_shares(kernel.rows, 4 * kernel.width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += kGroup)
      normalize_group(kernel, row, std::min(end - row, kGroup));
  });
}

// Writes the group's dx, and adds to `dgain` and `dbias`.
template <class T>
void normalize_group_backward(const NormalizeRowsBackward<T>& kernel, int64_t first, int64_t rows, T* dgain,
                              T* dbias) {
  const int64_t width = kernel.forward.width;
  const T* x = kernel.forward.x + first * width;
  const T* dy = kernel.dy + first * width;
  const T* gain = kernel.forward.gain;
  const T* statistics = kernel.forward.statistics + 2 * first;
  const Output<T> dx{kernel.dx.data + first * width, kernel.dx.accumulate};

  const auto normal = [=](int64_t row, int64_t i, auto piece) TAILGRAD_INLINE {
    return (piece.load(x + row * width + i) - splat(statistics[2 * row])) * splat(statistics[2 * row + 1]);
  };
  const auto dnormal = [=](int64_t row, int64_t i, auto piece) TAILGRAD_INLINE {
    return piece.load(dy + row * width + i) * piece.load(gain + i);
  };
  const RowMeans<T> shifts(rows, width, dnormal);
  const RowMeans<T> stretches(rows, width, [=](int64_t row, int64_t i, auto piece) TAILGRAD_INLINE {
    return dnormal(row, i, piece) * normal(row, i, piece);
  });
  for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
    Vector<T> gain_sum = piece.load(dgain + i);
    Vector<T> bias_sum = piece.load(dbias + i);
    for (int64_t row = 0; row < rows; ++row) {
      const Vector<T> value = normal(row, i, piece);
      const Vector<T> slope = piece.load(dy + row * width + i);
      gain_sum = MulAdd(slope, value, gain_sum);
      bias_sum += slope;
      const Vector<T> free =
          NegMulAdd(value, splat(stretches.of[row]), dnormal(row, i, piece) - splat(shifts.of[row]));
      put(piece, free * splat(statistics[2 * row + 1]), dx, row * width + i);
    }
    piece.store(gain_sum, dgain + i);
    piece.store(bias_sum, dbias + i);
  });
}

template <class T>
void normalize_backward(const NormalizeRowsBackward<T>& kernel) {
  const int64_t width = kernel.forward.width;
  Scratch scratch(Device::cpu);
  T* totals = scratch.take<T>(2 * width);
  const BlockSum<T> sum{.count = kernel.forward.rows, .cost = 6 * width, .size = 2 * width};
  sum.into({totals}, [&](int64_t begin, int64_t end, T* sums) {
    std::fill_n(sums, sum.size, T{0});
    for (int64_t row = begin; row < end; row += kGroup) {
      normalize_group_backward(kernel, row, std::min(end - row, kGroup), sums, sums + width);
    }
  });
  write_out(totals, width, kernel.dgain);
  write_out(totals + width, width, kernel.dbias);
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(NormalizeRows, normalize)
TAILGRAD_CPU_KERNEL(NormalizeRowsBackward, normalize_backward)
