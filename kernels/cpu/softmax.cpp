#include "kernels/softmax.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
struct Exponentials {
  T largest, sum;
};

// Writes exp(x - largest) for one row. A NaN may escape the maximum, but not the sum.
template <class T>
HWY_INLINE Exponentials<T> exponentiate(const T* x, int64_t width, T* out) {
  constexpr T kLowest = std::numeric_limits<T>::lowest();
  Vector<T> largest = splat(kLowest);
  for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
    largest = Max(largest, piece.padded(piece.load(x + i), kLowest));
  });
  largest = MaxOfLanes(Tag<T>(), largest);
  const Vector<T> sums = sum_vectors<T>(width, [=](int64_t i, auto piece) TAILGRAD_INLINE {
    const Vector<T> power = Exp(piece.load(x + i) - largest);
    piece.store(power, out + i);
    return power;
  });
  return {GetLane(largest), sum_of_lanes(sums)};
}

template <class T>
HWY_INLINE void scale_row(T* row, int64_t width, T factor) {
  for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
    piece.store(piece.load(row + i) * splat(factor), row + i);
  });
}

template <class T>
void softmax(const Softmax<T>& kernel) {
  const int64_t width = kernel.width;
  for_shares(kernel.rows, 8 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* x = kernel.x + row * width;
      T* out = kernel.out + row * width;
      const Exponentials<T> powers = exponentiate(x, width, out);
      if (!kernel.logarithm) {
        scale_row(out, width, 1 / powers.sum);
        continue;
      }
      const Vector<T> log_sum = splat(std::log(powers.sum));
      for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
        piece.store(piece.load(x + i) - splat(powers.largest) - log_sum, out + i);
      });
    }
  });
}

template <class T>
void softmax_backward(const SoftmaxBackward<T>& kernel) {
  const int64_t width = kernel.forward.width;
  const bool logarithm = kernel.forward.logarithm;
  for_shares(kernel.forward.rows, 6 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* y = kernel.forward.out + row * width;
      const T* dy = kernel.dy + row * width;
      const auto term = [=](int64_t i, auto piece) TAILGRAD_INLINE {
        return logarithm ? piece.load(dy + i) : piece.load(dy + i) * piece.load(y + i);
      };
      const Vector<T> total = SumOfLanes(Tag<T>(), sum_vectors<T>(width, term));
      for_vectors<T>(0, width, [&](int64_t i, auto piece) TAILGRAD_INLINE {
        const Vector<T> result = piece.load(y + i);
        const Vector<T> slope = piece.load(dy + i);
        put(piece, logarithm ? NegMulAdd(Exp(result), total, slope) : result * (slope - total), kernel.dx,
            row * width + i);
      });
    }
  });
}

template <class T>
void cross_entropy(const CrossEntropy<T>& kernel) {
  const int64_t width = kernel.width;
  for_shares(kernel.rows, 8 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* x = kernel.x + row * width;
      T* slopes = kernel.slopes + row * width;
      const Exponentials<T> powers = exponentiate(x, width, slopes);
      kernel.losses[row] = std::log(powers.sum) - (x[kernel.labels[row]] - powers.largest);
      scale_row(slopes, width, 1 / powers.sum);
      slopes[kernel.labels[row]] -= 1;
    }
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Softmax, softmax)
TAILGRAD_CPU_KERNEL(SoftmaxBackward, softmax_backward)
TAILGRAD_CPU_KERNEL(CrossEntropy, cross_entropy)
