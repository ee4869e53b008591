#include "kernels/cuda/dropout.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Dropout<T>::cuda() const {
  launch_rows(dropout_kernel<T>, rows, width, *this);
}

TAILGRAD_INSTANTIATE(Dropout, cuda);

}  // namespace tailgrad
