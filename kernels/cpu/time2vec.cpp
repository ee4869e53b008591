#include "kernels/time2vec.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/time2vec.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Marks column 0 in the vector that starts at `column`.
template <class T>
HWY_INLINE auto linear_lane(int64_t column) {
  return FirstN(Tag<T>(), column == 0 ? 1 : 0);
}

template <class T>
void encode_rows(const EncodeTimes<T> encode, int64_t begin, int64_t end) {
  for_vectors<T>(0, encode.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
    const Vector<T> frequency = piece.load(encode.frequencies + column);
    const Vector<T> phase = piece.load(encode.phases + column);
    const auto linear = linear_lane<T>(column);
    for (int64_t row = begin; row < end; ++row) {
      piece.store(time2vec(splat(encode.times[row]), frequency, phase, linear),
                  encode.out + row * encode.width + column);
    }
  });
}

template <class T>
void encode(const EncodeTimes<T>& kernel) {
  for_shares(kernel.rows, 6 * kernel.width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += kLongestRun)
      encode_rows(kernel, row, std::min(row + kLongestRun, end));
  });
}

// Overwrites `sums` with these rows' gradients of the frequencies and then of the phases.
template <class T>
void encode_rows_backward(const EncodeTimesBackward<T> kernel, int64_t begin, int64_t end, T* sums) {
  const EncodeTimes<T>& encode = kernel.forward;
  const bool wants_dtimes = kernel.dtimes.data != nullptr;
  HWY_ALIGN T dtimes[(kLongestRun + 2) * kLanes<T>];
  if (wants_dtimes) std::fill_n(dtimes, (end - begin) * kLanes<T>, T{0});

  for_vectors<T>(0, encode.width, [&](int64_t column, auto piece) TAILGRAD_INLINE {
    const Vector<T> frequency = piece.load(encode.frequencies + column);
    const Vector<T> phase = piece.load(encode.phases + column);
    const auto linear = linear_lane<T>(column);
    Vector<T> dfrequency = splat<T>(0);
    Vector<T> dphase = splat<T>(0);
    for (int64_t row = begin; row < end; ++row) {
      const Vector<T> time = splat(encode.times[row]);
      const Vector<T> dy = piece.load(kernel.dy + row * encode.width + column);
      const Vector<T> dangle = piece.padded(time2vec_back(dy, time, frequency, phase, linear));
      dfrequency = MulAdd(dangle, time, dfrequency);
      dphase += dangle;
      T* dtime = dtimes + (row - begin) * kLanes<T>;
      if (wants_dtimes) store(MulAdd(dangle, frequency, load(dtime)), dtime);
    }
    piece.store(dfrequency, sums + column);
    piece.store(dphase, sums + encode.width + column);
  });

  if (!wants_dtimes) return;
  sum_groups(dtimes, end - begin, kLanes<T>);
  write_out<T>(dtimes, end - begin, {kernel.dtimes.data + begin, kernel.dtimes.accumulate});
}

template <class T>
void encode_backward(const EncodeTimesBackward<T>& kernel) {
  const int64_t width = kernel.forward.width;
  Scratch scratch(Device::cpu);
  T* totals = scratch.take<T>(2 * width);
  const BlockSum<T> sum{.count = kernel.forward.rows, .cost = 6 * width, .size = 2 * width};
  sum.into({totals},
           [&](int64_t begin, int64_t end, T* sums) { encode_rows_backward(kernel, begin, end, sums); });
  write_out(totals, width, kernel.dfrequencies);
  write_out(totals + width, width, kernel.dphases);
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(EncodeTimes, encode)
TAILGRAD_CPU_KERNEL(EncodeTimesBackward, encode_backward)
