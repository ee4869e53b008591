#include "kernels/cuda/layer_norm.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void NormalizeRows<T>::cuda() const {
  launch_rows(normalize_rows_kernel<T>, rows, width, *this);
}

template <class T>
void NormalizeRowsBackward<T>::cuda() const {
  launch_rows(normalize_rows_backward_kernel<T>, forward.rows, forward.width, *this);
  reduce_columns(1, forward.rows, forward.width, GainAndBiasSlopes<T>{{dgain, dbias}, *this});
}

TAILGRAD_INSTANTIATE(NormalizeRows, cuda);
TAILGRAD_INSTANTIATE(NormalizeRowsBackward, cuda);

}  // namespace tailgrad
