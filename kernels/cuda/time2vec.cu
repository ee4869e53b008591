#include "kernels/cuda/time2vec.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void EncodeTimes<T>::cuda() const {
  const auto encode = [&]<int kVector>() {
    const auto lanes = static_cast<int32_t>(ceil_div(width, kTimeTile));
    launch_threads(encode_times_kernel<T, kVector>, ceil_div(rows, kTimeTile) * lanes, *this, lanes);
  };
  with_vector_size<T>(width, encode, frequencies, phases, out);
}

template <class T>
void EncodeTimesBackward<T>::cuda() const {
  reduce_columns(1, forward.rows, forward.width, FrequencyAndPhaseSlopes<T>{{dfrequencies, dphases}, *this});
  if (dtimes.data != nullptr) launch_rows(time_slopes_kernel<T>, forward.rows, forward.width, *this);
}

TAILGRAD_INSTANTIATE(EncodeTimes, cuda);
TAILGRAD_INSTANTIATE(EncodeTimesBackward, cuda);

}  // namespace tailgrad
