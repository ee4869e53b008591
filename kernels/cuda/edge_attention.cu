#include "kernels/cuda/edge_attention.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void EdgeAttention<T>::cuda() const {
  const auto fold = [&]<int kVector>() {
    const int64_t lanes = int64_t{attention.heads} * lanes_of_head(attention.head_width);
    fold_rows<AttendToEdges<T, kVector>>(csr, lanes, *this);
  };
  with_vector_size<T>(attention.head_width, fold, attention.q, attention.k, attention.v, attention.out);
}

template <class T>
void EdgeAttentionBackward<T>::cuda() const {
  const Attention<T>& attention = forward.attention;
  const int64_t heads = attention.heads;
  Scratch scratch(Device::cuda);
  const EdgeGradients<T> arguments{*this, scratch.take<EdgeSlope<T>>(forward.csr.edges * heads),
                                   scratch.take<T>(forward.csr.rows * heads)};
  const auto fold = [&]<int kVector>() {
    const int64_t lanes = heads * lanes_of_head(attention.head_width);
    fold_rows<QueryGradient<T, kVector>>(forward.csr, lanes, arguments);
    fold_rows<KeyGradients<T, kVector>>(transposed, lanes, arguments);
  };
  with_vector_size<T>(attention.head_width, fold, attention.q, attention.k, attention.v, gradients.dy,
                      gradients.dq.data, gradients.dk.data, gradients.dv.data);
}

TAILGRAD_INSTANTIATE(EdgeAttention, cuda);
TAILGRAD_INSTANTIATE(EdgeAttentionBackward, cuda);

}  // namespace tailgrad
