#include "kernels/cuda/gather.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Gather<T>::cuda() const {
  launch_rows(gather_kernel<T>, rows, width, *this);
}

TAILGRAD_INSTANTIATE(Gather, cuda);

}  // namespace tailgrad
