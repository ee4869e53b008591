#include "kernels/cuda/threads.cuh"
#include "kernels/l2_normalize.h"

namespace tailgrad {

using namespace cuda;

template <class T>
__global__ void l2_normalize_kernel(L2Normalize<T> in, int lanes) {
  const RowLanes row(in.rows, in.width, lanes);
  const T squares = row.sum<T>([&](int64_t, int64_t at) { return in.x[at] * in.x[at]; });
  const T scale = 1 / std::sqrt(squares + in.epsilon);
  row.for_columns([&](int64_t, int64_t at) { in.y[at] = in.x[at] * scale; });
  if (row.leads()) in.scales[row.row] = scale;
}

template <class T>
void L2Normalize<T>::cuda() const {
  launch_rows(l2_normalize_kernel<T>, rows, width, *this);
}

TAILGRAD_INSTANTIATE(L2Normalize, cuda);

template <class T>
__global__ void l2_normalize_backward_kernel(L2NormalizeBackward<T> in, int lanes) {
  const L2Normalize<T>& forward = in.forward;
  const RowLanes row(forward.rows, forward.width, lanes);
  const T along = row.sum<T>([&](int64_t, int64_t at) { return forward.y[at] * in.dy[at]; });
  row.for_columns([&](int64_t, int64_t at) {
    put(in.dx, at, (in.dy[at] - forward.y[at] * along) * forward.scales[row.row]);
  });
}

template <class T>
void L2NormalizeBackward<T>::cuda() const {
  launch_rows(l2_normalize_backward_kernel<T>, forward.rows, forward.width, *this);
}

TAILGRAD_INSTANTIATE(L2NormalizeBackward, cuda);

}  // namespace tailgrad
