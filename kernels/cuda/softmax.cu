#include "kernels/cuda/softmax.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Softmax<T>::cuda() const {
  launch_rows(softmax_kernel<T>, rows, width, *this);
}

template <class T>
void SoftmaxBackward<T>::cuda() const {
  launch_rows(softmax_backward_kernel<T>, forward.rows, forward.width, *this);
}

template <class T>
void CrossEntropy<T>::cuda() const {
  launch_rows(cross_entropy_kernel<T>, rows, width, *this);
}

TAILGRAD_INSTANTIATE(Softmax, cuda);
TAILGRAD_INSTANTIATE(SoftmaxBackward, cuda);
TAILGRAD_INSTANTIATE(CrossEntropy, cuda);

}  // namespace tailgrad
