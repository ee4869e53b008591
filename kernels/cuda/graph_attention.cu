#include "kernels/cuda/graph_attention.cuh"

namespace tailgrad {

using namespace cuda;

namespace {

// Calls body.operator()<kPart>(start), where start(kernel, arguments...) runs a kernel on every tile.
template <class T, class Body, class... Pointers>
void with_tiles(const GraphAttention<T>& kernel, Body body, Pointers... other_arrays) {
  const Attention<T>& attention = kernel.attention;
  const auto with_part = [&]<int kPart>() {
    const AttentionTiles<T> tiles{kernel, power_of_two(ceil_div(attention.head_width, kPart), kWarp),
                                  allows_wide_loads<T>(attention.head_width, attention.q, attention.k,
                                                       attention.v, attention.out, other_arrays...)};
    body.template operator()<kPart>([&](auto function, const auto&... arguments) {
      launch(function, tiles.blocks(), kWarp, kWarp * sizeof(PartPair<T, kPart>), tiles, arguments...);
    });
  };
  // Sixteen columns a lane halve the shuffles, but fit in the registers only as float32.
  if constexpr (std::is_same_v<T, float>) {
    if (attention.head_width > 8) return with_part.template operator()<16>();
  }
  with_part.template operator()<8>();
}

}  // namespace

template <class T>
void GraphAttention<T>::cuda() const {
  with_tiles(*this, [&]<int kPart>(auto start) { start(attend_kernel<T, kPart>); });
}

template <class T>
void GraphAttentionBackward<T>::cuda() const {
  const auto both_halves = [&]<int kPart>(auto start) {
    start(attend_backward_kernel<T, kPart, false>, gradients);
    start(attend_backward_kernel<T, kPart, true>, gradients);
  };
  with_tiles(forward, both_halves, gradients.dy, gradients.dq.data, gradients.dk.data, gradients.dv.data);
}

TAILGRAD_INSTANTIATE(GraphAttention, cuda);
TAILGRAD_INSTANTIATE(GraphAttentionBackward, cuda);

}  // namespace tailgrad
