#include "kernels/cuda/longest_path.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void LongestPath<T>::cuda() const {
  launch_threads(longest_path_kernel<T>, graphs * width, *this);
}

template <class T>
void LongestPathBackward<T>::cuda() const {
  launch_threads(longest_path_backward_kernel<T>, forward.graphs * forward.width, *this);
}

TAILGRAD_INSTANTIATE(LongestPath, cuda);
TAILGRAD_INSTANTIATE(LongestPathBackward, cuda);

}  // namespace tailgrad
