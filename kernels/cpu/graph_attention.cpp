#include "kernels/attention.h"
#include "kernels/cpu/graph_tasks.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/graph_attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Queries lie across the lanes, so a block of logits is [keys, queries] and the softmax needs no sum
// across lanes. Logits are in units of ln 2.

// With fewer at a time, a large graph's keys and values would come from far caches too often.
template <class T>
constexpr int64_t kQueries = round_up(48, kPanelWidth<T>);

// A block of logits and a block of their gradients fit in the first-level cache together.
constexpr int64_t kKeys = 48;

// What a core's own cache can be trusted to keep.
constexpr size_t kCachedBytes = 256 << 10;

// A task's view of the operands, and what both passes do with it.
template <class T>
class Head {
 public:
  // A pass has this many calls of to_block() and to_panel() for each block.
  Head(const Attention<T>& attention, const Task& task, int products, Scratch& scratch)
      : width(attention.head_width),
        padded_width(round_up(width, kLanes<T>)),
        compact_stride(spread_stride<T>(width)),
        stride(attention.heads * width),
        corner(task.first_node * stride + task.head * width),
        largest(attention.statistics + 2 * (task.first_node * attention.heads + task.head * task.nodes)),
        inverse_sums(largest + task.nodes),
        keys(compact(attention.k, task.nodes, scratch)),
        values(compact(attention.v, task.nodes, scratch)),
        nodes_(task.nodes),
        products_(products),
        next_start_((task.first_node + task.nodes) * stride + task.head * task.next_nodes * width),
        next_size_(task.next_nodes * width),
        ahead_(products * (task.end - task.begin) * task.nodes * width) {}

  // Has the products fetch this head's share of the next graph's rows.
  void look_ahead(std::initializer_list<const T*> matrices) {
    for (const T* matrix : matrices) ahead_.add(matrix + next_start_, next_size_);
  }

  // Has them fetch the next block's rows of compact matrices instead, if those are too large for the cache.
  void look_ahead(int64_t key, int64_t keys, int64_t queries, std::initializer_list<const T*> matrices) {
    if (nodes_ * compact_stride * matrices.size() * sizeof(T) < kCachedBytes) return;
    const int64_t next = key + keys < nodes_ ? key + keys : 0;
    ahead_ = Lookahead<T>(products_ * queries * keys * width);
    for (const T* matrix : matrices) ahead_.add(matrix + next * compact_stride, keys * compact_stride);
  }

  Strided<T> rows_of(const T* matrix, int64_t node) const {
    return {matrix + corner + node * stride, stride};
  }
  Output<T> rows_of(Output<T> out, int64_t node) const {
    return {out.data + corner + node * stride, out.accumulate};
  }

  // panel [width, queries] = scale times these queries' rows of `matrix`.
  void read_panel(const T* matrix, int64_t first, int64_t queries, T* panel, T scale = 1) const {
    copy_padded(width, queries, rows_of(matrix, first).transposed(), panel, kQueries<T>, scale);
  }

  void write_panel(const T* panel, int64_t first, int64_t queries, Output<T> out, T scale = 1) const {
    copy_matrix<T>(queries, width, {panel, 1, kQueries<T>}, rows_of(out, first), stride, scale);
  }

  // block [count, lanes] = rows [count, width] times panel [width, lanes], plus each lane's `shift`.
  void to_block(Strided<T> rows, int64_t count, const T* panel, int64_t lanes, T* block,
                const T* shift = nullptr) {
    multiply<T>({count, lanes, width, rows, {panel, kQueries<T>}, {block}, kQueries<T>, &ahead_, shift});
  }

  // panel [width, lanes] gets the transpose of rows [count, width] times block [count, lanes].
  void to_panel(Strided<T> rows, int64_t count, const T* block, int64_t lanes, Output<T> panel) {
    multiply<T>({width, lanes, count, rows.transposed(), {block, kQueries<T>}, panel, kQueries<T>, &ahead_});
  }

  int64_t width, padded_width, compact_stride, stride, corner;
  T *largest, *inverse_sums;  // the statistics of each query
  Strided<T> keys, values;

 private:
  // A head's rows lie far apart, and would crowd into a few sets of the cache.
  Strided<T> compact(const T* matrix, int64_t nodes, Scratch& scratch) const {
    T* copy = scratch.take<T>(nodes * compact_stride);
    copy_padded(nodes, width, rows_of(matrix, 0), copy, compact_stride);
    return {copy, compact_stride};
  }

  int64_t nodes_, products_, next_start_, next_size_;
  Lookahead<T> ahead_;
};

template <class T>
T logit_scale(const Attention<T>& attention) {
  return static_cast<T>(attention.scale * std::numbers::log2e);
}

template <class T>
HWY_INLINE void scale_lanes(T* panel, int64_t rows, Vector<T> factor) {
  for (int64_t row = 0; row < rows; ++row)
    store(load(panel + row * kQueries<T>) * factor, panel + row * kQueries<T>);
}

// One step of the online softmax for a vector of queries. Replaces logits by their powers, brings `largest`
// and `sum` up to date, and returns the factor for what was summed before. A NaN may escape the maximum, but
// not the sum.
template <class T>
HWY_INLINE Vector<T> exponentiate(T* block, int64_t keys, Vector<T>& largest, Vector<T>& sum) {
  constexpr int64_t kStride = kQueries<T>;
  Vector<T> even = largest;
  Vector<T> odd = load(block + (keys - 1) * kStride);
  for (int64_t key = 0; key + 1 < keys; key += 2) {
    even = Max(even, load(block + key * kStride));
    odd = Max(odd, load(block + (key + 1) * kStride));
  }
  const Vector<T> top = Max(even, odd);
  Vector<T> added = splat<T>(0);
  for (int64_t key = 0; key < keys; ++key) {
    const Vector<T> power = exp2_of_negative(load(block + key * kStride) - top);
    store(power, block + key * kStride);
    added += power;
  }
  const Vector<T> factor = exp2_of_negative(largest - top);
  largest = top;
  sum = MulAdd(sum, factor, added);
  return factor;
}

template <class T>
void attend_task(const Attention<T>& attention, const Task& task) {
  constexpr int64_t kForwardKeys = 2 * kKeys;
  Scratch scratch(Device::cpu);
  Head<T> head(attention, task, 2, scratch);
  head.look_ahead({attention.out, attention.q, attention.k, attention.v});
  T* q = scratch.take<T>(head.width * kQueries<T>);
  T* out = scratch.take<T>(head.width * kQueries<T>);
  HWY_ALIGN T block[kForwardKeys * kQueries<T>];

  for (int64_t first = task.begin; first < task.end; first += kQueries<T>) {
    const int64_t queries = std::min(task.end - first, kQueries<T>);
    const int64_t lanes = round_up(queries, kLanes<T>);
    head.read_panel(attention.q, first, queries, q, logit_scale(attention));
    auto largest = Strip<T, kQueries<T> / kLanes<T>>().splat(std::numeric_limits<T>::lowest());
    auto sums = Strip<T, kQueries<T> / kLanes<T>>().splat(0);

    for (int64_t key = 0; key < task.nodes; key += kForwardKeys) {
      const int64_t keys = std::min(task.nodes - key, kForwardKeys);
      head.look_ahead(key, keys, queries, {head.values.data, head.keys.data});
      head.to_block(head.keys.from(key, 0), keys, q, lanes, block);
      for (int64_t lane = 0, i = 0; lane < lanes; lane += kLanes<T>, ++i) {
        const Vector<T> factor = exponentiate(block + lane, keys, largest.at[i], sums.at[i]);
        if (key > 0) scale_lanes(out + lane, head.width, factor);
      }
      head.to_panel(head.values.from(key, 0), keys, block, lanes, {out, key > 0});
    }

    for_vectors<T>(0, queries, [&](int64_t lane, auto piece) TAILGRAD_INLINE {
      const Vector<T> inverse = splat<T>(1) / sums.at[lane / kLanes<T>];
      scale_lanes(out + lane, head.width, inverse);
      piece.store(largest.at[lane / kLanes<T>], head.largest + first + lane);
      piece.store(inverse, head.inverse_sums + first + lane);
    });
    head.write_panel(out, first, queries, {attention.out});
  }
}

template <class T>
void attend(const GraphAttention<T>& kernel) {
  for_tiny_graphs<T>(kernel, [](const EdgeAttention<T>& pairs, const Csr&, int64_t) { pairs.cpu(); });
  const Tasks tasks(kernel, kPanelWidth<T>);
  for_parts(tasks.parts(), [&](int part) {
    tasks.for_each(part, [&](const Task& task) { attend_task(kernel.attention, task); });
  });
}

// What a task's queries contribute to the gradients of all its graph's keys and values, each [nodes, width].
template <class T>
struct KeyGradients {
  Output<T> dk, dv;
  int64_t stride;
};

template <class T>
void attend_task_backward(const GraphAttentionBackward<T>& kernel, const Task& task, KeyGradients<T> result) {
  const Attention<T>& attention = kernel.forward.attention;
  const T* dy_matrix = kernel.gradients.dy;
  Scratch scratch(Device::cpu);
  Head<T> head(attention, task, 3, scratch);
  head.look_ahead({kernel.gradients.dq.data, kernel.gradients.dk.data, kernel.gradients.dv.data,
                   attention.out, dy_matrix, attention.q, attention.k, attention.v});
  const int64_t stride = head.compact_stride;
  const auto take_panel = [&] { return scratch.take<T>(stride * kQueries<T>); };
  T* q = take_panel();
  T* dy = take_panel();
  T* dq = take_panel();
  T* q_rows = take_panel();
  T* dy_rows = take_panel();
  T* dk = scratch.take<T>(task.nodes * stride);
  T* dv = scratch.take<T>(task.nodes * stride);
  HWY_ALIGN T weights[kKeys * kQueries<T>];
  HWY_ALIGN T slopes[kKeys * kQueries<T>];
  HWY_ALIGN T minus_largest[kQueries<T>];
  HWY_ALIGN T minus_mean_slopes[kQueries<T>];

  for (int64_t first = task.begin; first < task.end; first += kQueries<T>) {
    const int64_t queries = std::min(task.end - first, kQueries<T>);
    const int64_t lanes = round_up(queries, kLanes<T>);
    head.read_panel(attention.q, first, queries, q, logit_scale(attention));
    head.read_panel(dy_matrix, first, queries, dy);

    // The weighted mean of a query's slopes is out . dy. The panel for dq is still free to hold `out`.
    // Dividing dy by the softmax's sum spares the division of every weight.
    head.read_panel(attention.out, first, queries, dq);
    for_vectors<T>(0, queries, [&](int64_t lane, auto piece) TAILGRAD_INLINE {
      scale_lanes(dy + lane, head.width, piece.load(head.inverse_sums + first + lane));
      Vector<T> shift = splat<T>(0);
      for (int64_t at = lane; at < head.width * kQueries<T>; at += kQueries<T>) {
        shift = NegMulAdd(load(dq + at), load(dy + at), shift);
      }
      store(shift, minus_mean_slopes + lane);
      store(Neg(piece.load(head.largest + first + lane)), minus_largest + lane);
    });
    copy_padded(queries, head.width, head.rows_of(attention.q, first), q_rows, stride);
    copy_padded<T>(queries, head.width, {dy, 1, kQueries<T>}, dy_rows, stride);

    for (int64_t key = 0; key < task.nodes; key += kKeys) {
      const int64_t keys = std::min(task.nodes - key, kKeys);
      head.look_ahead(key, keys, queries, {dv, dk, head.values.data, head.keys.data});
      head.to_block(head.keys.from(key, 0), keys, q, lanes, weights, minus_largest);
      head.to_block(head.values.from(key, 0), keys, dy, lanes, slopes, minus_mean_slopes);
      for (int64_t lane = 0; lane < lanes; lane += kLanes<T>) {
        for (int64_t at = lane; at < keys * kQueries<T>; at += kQueries<T>) {
          const Vector<T> weight = exp2_of_negative(load(weights + at));
          store(weight, weights + at);
          store(weight * load(slopes + at), slopes + at);
        }
      }
      head.to_panel(head.keys.from(key, 0), keys, slopes, lanes, {dq, key > 0});
      const auto to_keys = [&](const T* block, const T* rows, T* sums) {
        multiply<T>({keys,
                     head.padded_width,
                     queries,
                     {block, kQueries<T>},
                     {rows, stride},
                     {sums + key * stride, first > task.begin},
                     stride});
      };
      to_keys(slopes, q_rows, dk);
      to_keys(weights, dy_rows, dv);
    }
    head.write_panel(dq, first, queries, kernel.gradients.dq, attention.scale);
  }
  copy_matrix<T>(task.nodes, head.width, {dk, stride}, result.dk, result.stride, attention.scale);
  copy_matrix<T>(task.nodes, head.width, {dv, stride}, result.dv, result.stride);
}

template <class T>
void attend_backward(const GraphAttentionBackward<T>& kernel) {
  for_tiny_graphs<T>(kernel.forward,
                     [&](const EdgeAttention<T>& pairs, const Csr& transposed, int64_t start) {
                       AttentionGradients<T> gradients = kernel.gradients;
                       gradients.dy += start;
                       for (Output<T>* out : {&gradients.dq, &gradients.dk, &gradients.dv})
                         out->data += start;
                       EdgeAttentionBackward<T>{pairs, transposed, gradients}.cpu();
                     });

  const int64_t width = kernel.forward.attention.head_width;
  const int64_t stride = kernel.forward.attention.heads * width;
  const auto gradients_of = [&](const Task& task) -> KeyGradients<T> {
    const int64_t corner = task.first_node * stride + task.head * width;
    const auto& [dy, dq, dk, dv] = kernel.gradients;
    return {{dk.data + corner, dk.accumulate}, {dv.data + corner, dv.accumulate}, stride};
  };

  // A part may begin in the middle of a head. That task's sums wait here, and are added in order at the end.
  struct Remainder {
    Task task;
    KeyGradients<T> sums;
  };
  const Tasks tasks(kernel.forward, kPanelWidth<T>);
  Scratch scratch(Device::cpu);
  auto* remainders = scratch.take<Remainder>(tasks.parts());
  for (int part = 1; part < tasks.parts(); ++part) {
    const int64_t size = kernel.forward.largest_graph * width;
    remainders[part] = {{}, {{scratch.take<T>(size)}, {scratch.take<T>(size)}, width}};
  }
  for_parts(tasks.parts(), [&](int part) {
    tasks.for_each(part, [&](const Task& task) {
      if (task.begin > 0) remainders[part].task = task;
      attend_task_backward(kernel, task, task.begin > 0 ? remainders[part].sums : gradients_of(task));
    });
  });
  for (int part = 1; part < tasks.parts(); ++part) {
    const auto& [task, sums] = remainders[part];
    const KeyGradients<T> total = gradients_of(task);
    copy_matrix<T>(task.nodes, width, {sums.dk.data, width}, {total.dk.data, true}, stride);
    copy_matrix<T>(task.nodes, width, {sums.dv.data, width}, {total.dv.data, true}, stride);
  }
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(GraphAttention, attend)
TAILGRAD_CPU_KERNEL(GraphAttentionBackward, attend_backward)
