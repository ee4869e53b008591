#include "kernels/cuda/segment_softmax.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void SegmentSoftmax<T>::cuda() const {
  const auto fold = [&]<int kVector>() {
    fold_rows<SoftmaxOfEdges<T, kVector>>(csr, ceil_div(heads, kHeadsPerThread), *this);
  };
  with_vector_size<T>(heads, fold, logits, out);
}

template <class T>
void SegmentSoftmaxBackward<T>::cuda() const {
  const auto fold = [&]<int kVector>() {
    fold_rows<SoftmaxOfEdgesBackward<T, kVector>>(forward.csr, ceil_div(forward.heads, kHeadsPerThread),
                                                  *this);
  };
  with_vector_size<T>(forward.heads, fold, forward.out, dy, dlogits.data);
}

TAILGRAD_INSTANTIATE(SegmentSoftmax, cuda);
TAILGRAD_INSTANTIATE(SegmentSoftmaxBackward, cuda);

}  // namespace tailgrad
