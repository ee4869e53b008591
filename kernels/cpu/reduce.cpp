#include "kernels/reduce.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

template <class T>
constexpr T kNoMaximum = -std::numeric_limits<T>::infinity();

template <class T>
HWY_INLINE Vector<T> sum_lanes(const T* x, int64_t count) {
  return sum_vectors<T>(count, [=](int64_t i, auto piece) TAILGRAD_INLINE { return piece.load(x + i); });
}

template <class T>
T reduce_row(Reduction reduction, const T* x, int64_t count) {
  if (reduction != Reduction::max) return sum_of_lanes(sum_lanes(x, count));
  Vector<T> largest = splat(kNoMaximum<T>);
  for_vectors<T>(0, count, [&](int64_t i, auto piece) TAILGRAD_INLINE {
    largest = maximum(largest, piece.padded(piece.load(x + i), kNoMaximum<T>));
  });
  return maximum_of_lanes(largest);
}

// Reduces x [count, inner] to out [inner], and divides by `divisor`.
template <class T>
void reduce_matrix(Reduction reduction, const T* x, int64_t count, int64_t inner, T divisor, Output<T> out) {
  if (inner == 1) {
    const T result = reduce_row(reduction, x, count) / divisor;
    *out.data = out.accumulate ? *out.data + result : result;
  } else if (reduction == Reduction::max) {
    for_vectors<T>(0, inner, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      Vector<T> largest = splat(kNoMaximum<T>);
      for (int64_t row = 0; row < count; ++row)
        largest = maximum(largest, piece.load(x + row * inner + column));
      put(piece, largest, out, column);
    });
  } else {
    for_strips<T>(inner, [&](int64_t column, auto piece) TAILGRAD_INLINE {
      const auto total = sum_terms(piece, 0, count, [=](auto sum, int64_t row) TAILGRAD_INLINE {
        return sum + piece.load(x + row * inner + column);
      });
      put(piece, divisor == 1 ? total : total / piece.splat(divisor), out, column);
    });
  }
}

template <class T>
void reduce(const Reduce<T>& kernel) {
  const int64_t count = kernel.count;
  const int64_t inner = kernel.inner;
  const T divisor = kernel.reduction == Reduction::mean ? static_cast<T>(count) : 1;
  const auto out_of = [&](int64_t outer) {
    return Output<T>{kernel.out.data + outer * inner, kernel.out.accumulate};
  };

  const int64_t block = inner == 1 ? kLongestRun * kLongestRun : kLongestRun;
  if (count <= block || kernel.outer >= 16) {
    for_shares(kernel.outer, (count + 1) * inner, [&](int64_t begin, int64_t end) {
      if (inner == 1 && kernel.reduction != Reduction::max) {
        const auto lanes_at = [=, x = kernel.x](int64_t row)
                                  TAILGRAD_INLINE { return sum_lanes(x + row * count, count); };
        return put_sums(begin, end, lanes_at, kernel.out, divisor);
      }
      for (int64_t outer = begin; outer < end; ++outer) {
        reduce_matrix(kernel.reduction, kernel.x + outer * count * inner, count, inner, divisor,
                      out_of(outer));
      }
    });
    return;
  }
  // A few long reductions, such as a bias's gradient: here threads divide each one.
  const Formula combine = kernel.reduction == Reduction::max ? Formula::maximum : Formula::add;
  const BlockSum<T> sum{.count = count, .cost = inner, .size = inner, .block = block, .combine = combine};
  for (int64_t outer = 0; outer < kernel.outer; ++outer) {
    sum.into(out_of(outer), [&](int64_t begin, int64_t end, T* sums) {
      reduce_matrix<T>(kernel.reduction, kernel.x + (outer * count + begin) * inner, end - begin, inner,
                       divisor, {sums});
    });
  }
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(Reduce, reduce)
