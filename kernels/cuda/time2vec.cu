#include "kernels/cuda/time2vec.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void EncodeTimes<T>::cuda() const {
  launch_rows(encode_times_kernel<T>, rows, width, *this);
}

template <class T>
void EncodeTimesBackward<T>::cuda() const {
  reduce_columns(1, forward.rows, forward.width, FrequencyAndPhaseSlopes<T>{{dfrequencies, dphases}, *this});
  if (dtimes.data != nullptr) launch_rows(time_slopes_kernel<T>, forward.rows, forward.width, *this);
}

TAILGRAD_INSTANTIATE(EncodeTimes, cuda);
TAILGRAD_INSTANTIATE(EncodeTimesBackward, cuda);

}  // namespace tailgrad
