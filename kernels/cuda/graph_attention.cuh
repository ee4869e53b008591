#pragma once

#include <numbers>

#include "kernels/attention.h"
#include "kernels/cuda/slice.cuh"

// All-pairs attention inside each graph (Eq. 14-15), with no n-by-n buffer.
//
// A block is one warp. It keeps a tile of one graph's nodes, for one head, in registers: kPart columns of two
// nodes a lane, and several lanes a node where the head is wider. The graph's other side passes through
// shared memory a tile at a time. Every lane reads the same row there, and uses each value that it reads
// twice.
//
// Queries are scaled so that logits are powers of two. The backward pass recomputes them, once with queries
// in the registers for dq, and once with keys there for dk and dv.
namespace tailgrad::cuda {

inline constexpr int kOwnNodes = 2;

// One node's part of two matrices. The gap keeps neighbouring lanes' stores on different banks.
template <class T, int kPart>
struct alignas(16) PartPair {
  std::array<T, kPart> a, b;
  T reference, mean_dp;
};

template <class T>
struct AttentionTiles {
  GraphAttention<T> kernel;
  int32_t lanes;  // for each node
  bool wide_loads;

  constexpr int32_t nodes_per_pass() const { return kWarp / lanes; }
  constexpr int32_t nodes_per_tile() const { return kOwnNodes * nodes_per_pass(); }

  // A graph's tiles are numbered from here. That leaves at most one number a graph unused, and needs no
  // table.
  __device__ int64_t first_tile(int32_t graph) const {
    return int64_t{kernel.offsets[graph] / nodes_per_tile()} + graph;
  }
  constexpr int64_t blocks() const {
    return (int64_t{kernel.nodes / nodes_per_tile()} + kernel.graphs) * kernel.attention.heads;
  }

  // A search in which each lane tries one place, so 32,768 graphs take three steps.
  __device__ int32_t graph_of(int64_t tile) const {
    int32_t low = 0;
    for (int32_t count = kernel.graphs; count > 1;) {
      const auto step = static_cast<int32_t>(ceil_div(count, kWarp));
      const int32_t distance = static_cast<int32_t>(threadIdx.x) * step;
      const bool reached = distance < count && first_tile(low + distance) <= tile;
      const int32_t skipped = (__popc(__ballot_sync(kAllLanes, reached)) - 1) * step;
      low += skipped;
      count = min(step, count - skipped);
    }
    return low;
  }
};

// A lane's view of its block's tile.
template <class T, int kPart>
struct Tile {
  using Part = std::array<T, kPart>;
  using Pair = PartPair<T, kPart>;

  const AttentionTiles<T>& tiles;
  const Attention<T>& attention;
  int32_t head, part, graph_begin, graph_end, tile_begin;

  __device__ explicit Tile(const AttentionTiles<T>& all)
      : tiles(all),
        attention(all.kernel.attention),
        head(blockIdx.x % attention.heads),
        part(threadIdx.x % all.lanes) {
    const int64_t tile = blockIdx.x / attention.heads;
    const int32_t graph = tiles.graph_of(tile);
    graph_begin = tiles.kernel.offsets[graph];
    graph_end = tiles.kernel.offsets[graph + 1];
    tile_begin = graph_begin + static_cast<int32_t>(tile - tiles.first_tile(graph)) * tiles.nodes_per_tile();
  }

  __device__ bool empty() const { return tile_begin >= graph_end; }
  __device__ int32_t own_node(int i) const {
    return tile_begin + i * tiles.nodes_per_pass() + threadIdx.x / tiles.lanes;
  }
  __device__ int64_t index_of(int32_t node) const { return int64_t{node} * attention.heads + head; }
  __device__ int64_t start_of(int32_t node) const {
    return index_of(node) * attention.head_width + part * kPart;
  }
  __device__ int32_t columns_of(int32_t node) const {
    return node < graph_end ? attention.head_width - part * kPart : 0;
  }

  __device__ Part load(const T* matrix, int32_t node) const {
    const T* row = matrix + start_of(min(node, graph_end - 1));
    if (tiles.wide_loads) return Slice<kPart, 16 / sizeof(T)>{columns_of(node), 0, 1}.load(row);
    return Slice<kPart, 1>{columns_of(node), 0, 1}.load(row);
  }
  __device__ void put(Output<T> out, int32_t node, const Part& values) const {
    if (node >= graph_end) return;
    if (tiles.wide_loads)
      return Slice<kPart, 16 / sizeof(T)>{columns_of(node), 0, 1}.put(out, start_of(node), values);
    Slice<kPart, 1>{columns_of(node), 0, 1}.put(out, start_of(node), values);
  }

  __device__ Part load_query(int32_t node) const {
    return scaled(load(attention.q, node), attention.scale * std::numbers::log2e_v<T>);
  }
  __device__ Pair load_key_and_value(int32_t node) const {
    return {load(attention.k, node), load(attention.v, node), 0, 0};
  }
  // The reference that the node's logits are taken from, and the sum of 2 to the power of each.
  __device__ Vector<T, 2>& statistics(int32_t node) const {
    return reinterpret_cast<Vector<T, 2>*>(attention.statistics)[index_of(min(node, graph_end - 1))];
  }

  // Turns each lane's part of some dot products into the whole.
  template <size_t kCount>
  __device__ void complete(std::array<T, kCount>& dots) const {
    for (int distance = 1; distance < tiles.lanes; distance *= 2) {
#pragma unroll
      for (size_t i = 0; i < kCount; ++i) dots[i] += __shfl_xor_sync(kAllLanes, dots[i], distance);
    }
  }

  // Calls use(pair) for every node of the graph, with the pair that load(node) gave.
  template <class Load, class Use>
  __device__ void for_other_nodes(Load load_pair, Use use) const {
    Pair* const shared = dynamic_shared<Pair>();
    for (int32_t begin = graph_begin; begin < graph_end; begin += tiles.nodes_per_pass()) {
      const Pair loaded = load_pair(begin + threadIdx.x / tiles.lanes);
      __syncwarp();
      shared[threadIdx.x] = loaded;
      __syncwarp();
      const int32_t end = min(kWarp, (graph_end - begin) * tiles.lanes);
      for (int32_t slot = part; slot < end; slot += tiles.lanes) use(Pair(shared[slot]));
    }
  }
};

template <class T, int kPart>
__global__ void __launch_bounds__(kWarp, 1) attend_kernel(AttentionTiles<T> tiles) {
  // The reference moves only when a logit passes it by this much, which is rare after the first few keys.
  constexpr T kHeadroom = 8;
  const Tile<T, kPart> tile(tiles);
  if (tile.empty()) return;

  std::array<T, kPart> q[kOwnNodes], out[kOwnNodes]{};
  T reference[kOwnNodes], sum[kOwnNodes]{};
#pragma unroll
  for (int i = 0; i < kOwnNodes; ++i) {
    q[i] = tile.load_query(tile.own_node(i));
    reference[i] = std::numeric_limits<T>::lowest();
  }
  const auto load = [&](int32_t node) { return tile.load_key_and_value(node); };
  tile.for_other_nodes(load, [&](const PartPair<T, kPart>& key) {
    std::array<T, kOwnNodes> logits;
#pragma unroll
    for (int i = 0; i < kOwnNodes; ++i) logits[i] = dot(q[i], key.a);
    tile.complete(logits);
    bool moves = false;
#pragma unroll
    for (int i = 0; i < kOwnNodes; ++i) moves |= logits[i] - reference[i] > kHeadroom;
    if (moves) {
#pragma unroll
      for (int i = 0; i < kOwnNodes; ++i) {
        const T raised = std::fmax(reference[i], logits[i]);
        const T factor = fast_exp2(reference[i] - raised);
        out[i] = scaled(out[i], factor);
        sum[i] *= factor;
        reference[i] = raised;
      }
    }
#pragma unroll
    for (int i = 0; i < kOwnNodes; ++i) {
      const T weight = fast_exp2(logits[i] - reference[i]);
      sum[i] += weight;
      add_scaled(out[i], weight, key.b);
    }
  });
#pragma unroll
  for (int i = 0; i < kOwnNodes; ++i) {
    const int32_t node = tile.own_node(i);
    tile.put({tile.attention.out}, node, scaled(out[i], 1 / sum[i]));
    if (node < tile.graph_end && tile.part == 0) tile.statistics(node) = {reference[i], sum[i]};
  }
}

// The two halves of the backward pass are mirror images. A query brings (q, dy) and a key (k, v), and for
// each pair of them the first two give the logit and the second two the gradient of its weight.
template <class T, int kPart, bool kOwnsKeys>
__global__ void __launch_bounds__(kWarp, 1)
    attend_backward_kernel(AttentionTiles<T> tiles, AttentionGradients<T> gradients) {
  using Pair = PartPair<T, kPart>;
  const Tile<T, kPart> tile(tiles);
  if (tile.empty()) return;

  const auto load_key = [&](int32_t node) { return tile.load_key_and_value(node); };
  // Dividing dy by the softmax's sum here saves dividing every weight.
  const auto load_query = [&](int32_t node) {
    const auto [reference, sum] = Vector<T, 2>(tile.statistics(node)).values;
    const auto dy = scaled(tile.load(gradients.dy, node), 1 / sum);
    std::array<T, 1> mean_dp{dot(dy, tile.load(tile.attention.out, node))};
    tile.complete(mean_dp);
    return Pair{tile.load_query(node), dy, reference, mean_dp[0]};
  };

  Pair own[kOwnNodes];
  std::array<T, kPart> da[kOwnNodes]{}, dv[kOwnNodes]{};
#pragma unroll
  for (int i = 0; i < kOwnNodes; ++i) {
    own[i] = kOwnsKeys ? load_key(tile.own_node(i)) : load_query(tile.own_node(i));
  }
  const auto load_other = [&](int32_t node) { return kOwnsKeys ? load_query(node) : load_key(node); };
  tile.for_other_nodes(load_other, [&](const Pair& other) {
    std::array<T, 2 * kOwnNodes> dots;
#pragma unroll
    for (int i = 0; i < kOwnNodes; ++i) {
      dots[2 * i] = dot(own[i].a, other.a);
      dots[2 * i + 1] = dot(own[i].b, other.b);
    }
    tile.complete(dots);
#pragma unroll
    for (int i = 0; i < kOwnNodes; ++i) {
      const Pair& query = kOwnsKeys ? other : own[i];
      const T weight = fast_exp2(dots[2 * i] - query.reference);
      add_scaled(da[i], weight * (dots[2 * i + 1] - query.mean_dp), other.a);
      if constexpr (kOwnsKeys) add_scaled(dv[i], weight, other.b);
    }
  });
#pragma unroll
  for (int i = 0; i < kOwnNodes; ++i) {
    if constexpr (kOwnsKeys) {
      tile.put(gradients.dk, tile.own_node(i), scaled(da[i], std::numbers::ln2_v<T>));
      tile.put(gradients.dv, tile.own_node(i), dv[i]);
    } else {
      tile.put(gradients.dq, tile.own_node(i), scaled(da[i], tile.attention.scale));
    }
  }
}

}  // namespace tailgrad::cuda
