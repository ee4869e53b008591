#include "kernels/cuda/adam.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void AdamStep<T>::cuda() const {
  launch_threads(adam_kernel<T>, ceil_div(size, kValuesPerThread), *this);
}

TAILGRAD_INSTANTIATE(AdamStep, cuda);

}  // namespace tailgrad
