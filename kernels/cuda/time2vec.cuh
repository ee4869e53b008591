#pragma once

#include "kernels/cuda/columns.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/cuda/slice.cuh"
#include "kernels/time2vec.h"

namespace tailgrad::cuda {

// A thread takes this many columns of this many rows.
inline constexpr int kTimeTile = 4;

template <class T, int kVector>
__global__ void encode_times_kernel(EncodeTimes<T> in, int32_t lanes) {
  const int64_t tile = thread_number() / lanes;
  const Slice<kTimeTile, kVector> slice{static_cast<int32_t>(in.width),
                                        static_cast<int32_t>(thread_number() - tile * lanes), lanes};
  const auto frequencies = slice.load(in.frequencies);
  const auto phases = slice.load(in.phases);
  const int64_t end = min((tile + 1) * kTimeTile, in.rows);
  for (int64_t row = tile * kTimeTile; row < end; ++row) {
    const T time = in.times[row];
    std::array<T, kTimeTile> values;
#pragma unroll
    for (int i = 0; i < kTimeTile; ++i) {
      values[i] = time2vec(time, frequencies[i], phases[i], i == 0 && slice.lane == 0);
    }
    slice.store(in.out + row * in.width, values);
  }
}

// The loads behind one angle's gradient. The angle is recomputed, which costs less than reading it back.
template <class T>
struct AngleSlope {
  T dy, time, frequency, phase;
  bool linear;

  __device__ static AngleSlope at(const EncodeTimesBackward<T>& kernel, int64_t row, int64_t column) {
    const EncodeTimes<T>& in = kernel.forward;
    return {kernel.dy[row * in.width + column], in.times[row], in.frequencies[column], in.phases[column],
            column == 0};
  }
  __device__ T value() const { return time2vec_back(dy, time, frequency, phase, linear); }
};

template <class T>
struct FrequencyAndPhaseSlopes : TwoSums<T> {
  using Value = typename TwoSums<T>::Value;
  using TwoSums<T>::combine;

  EncodeTimesBackward<T> kernel;

  __device__ AngleSlope<T> term(int64_t, int64_t row, int64_t column) const {
    return AngleSlope<T>::at(kernel, row, column);
  }
  __device__ Value combine(Value sums, const AngleSlope<T>& term) const {
    const T slope = term.value();
    return combine(sums, Value{slope * term.time, slope});
  }
};

template <class T>
__global__ void time_slopes_kernel(EncodeTimesBackward<T> kernel, int lanes) {
  const EncodeTimes<T>& in = kernel.forward;
  const RowLanes row(in.rows, in.width, lanes);
  const T slope = row.sum<T>([&](int64_t column, int64_t) {
    return AngleSlope<T>::at(kernel, row.row, column).value() * in.frequencies[column];
  });
  if (row.leads()) put(kernel.dtimes, row.row, slope);
}

}  // namespace tailgrad::cuda
