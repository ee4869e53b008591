#pragma once

#include <span>

#include "autograd/tape.h"
#include "kernels/graph_batch.h"

namespace tailgrad {

// Arithmetic broadcasts as NumPy does.
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator-(double a, const Tensor& b);
Tensor operator/(double a, const Tensor& b);
inline Tensor operator+(double a, const Tensor& b) { return b + a; }
inline Tensor operator*(double a, const Tensor& b) { return b * a; }
inline Tensor operator-(const Tensor& a, double b) { return a + -b; }
inline Tensor operator-(const Tensor& a) { return a * -1.0; }

Tensor relu(const Tensor& x);
Tensor elu(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor abs(const Tensor& x);

// a [..., k] times b [k, n].
Tensor matmul(const Tensor& a, const Tensor& b);
// x [..., in] times weight [in, out], plus bias [out] unless it is undefined, and then the activation.
enum class Activation : uint8_t { none, relu };
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
              Activation activation = Activation::none);

// Over everything, or over one axis, which is dropped. Equal maxima share the gradient.
Tensor sum(const Tensor& x);
Tensor mean(const Tensor& x);
Tensor max(const Tensor& x);
Tensor sum(const Tensor& x, int axis);
Tensor mean(const Tensor& x, int axis);
Tensor max(const Tensor& x, int axis);

Tensor reshape(const Tensor& x, const Shape& shape);
// Swaps the last two axes.
Tensor transpose(const Tensor& x);
Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end);
Tensor concat(std::span<const Tensor> parts, int axis);
inline Tensor concat(std::initializer_list<Tensor> parts, int axis) {
  return concat(std::span(parts.begin(), parts.size()), axis);
}
// The same values, through which no gradient flows.
Tensor detach(const Tensor& x);
// Rows of x [index.range(), ...], as an embedding looks them up.
Tensor gather(const Tensor& x, const Index& index);

// Over the last axis.
Tensor softmax(const Tensor& x);
Tensor log_softmax(const Tensor& x);
Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double epsilon = 1e-5);

// Zeroes a share `rate` of x [rows, ...] and scales up the rest. The mask depends only on the seed, the
// column and the row's key, which by default is its number.
Tensor dropout(const Tensor& x, double rate, uint64_t seed, const RowKeys& row_keys = {});

// Means over the rows of logits [rows, classes], and over all elements.
Tensor cross_entropy(const Tensor& logits, const Index& labels);
Tensor mse(const Tensor& prediction, const Tensor& target);
// Eq. 11, for each element of `prediction`; `target` and `tau` broadcast to it, and `tau` is a constant.
Tensor pinball(const Tensor& prediction, const Tensor& target, const Tensor& tau);

// For each target, the reduction of weights[edge] * x[source] over its incoming edges, or 0 if it has none.
// x is [sources, ...] and `weights` [edges] or undefined. A maximum's gradient goes to the first edge that
// gave it.
Tensor message_passing(const Tensor& x, const Adjacency& graph, Reduction reduction = Reduction::sum,
                       const Tensor& weights = {});
// The same for the rows of each group or segment, with a weight for each row.
Tensor pool(const Tensor& x, const Index& group_of_row, Reduction reduction, const Tensor& weights = {});
inline Tensor pool(const Tensor& x, const Segments& segments, Reduction reduction,
                   const Tensor& weights = {}) {
  return pool(x, segments.index(), reduction, weights);
}

// The softmax of logits [edges] or [edges, heads] over each node's incoming edges.
Tensor segment_softmax(const Tensor& logits, const Adjacency& graph);
// Each target attends to the sources of its incoming edges: q is [targets, width], k and v are [sources,
// width]. Logits are q.k / sqrt(width / heads), plus bias [edges, heads] unless it is undefined.
Tensor edge_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Adjacency& graph, int heads,
                      const Tensor& bias = {});
// Each node attends to every node of its own graph, in memory linear in the nodes (Eq. 14-15).
Tensor graph_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Segments& graphs, int heads);
// When each node finishes, if it starts at the log-sum-exp of its predecessors' finishes: a soft longest path
// for each column of durations [nodes, ...], which are finite. Nodes come in topological order, and an edge
// that does not lead to a later node of the same graph is ignored. The gradient of a finish is each node's
// share of the critical path.
Tensor longest_path(const Tensor& durations, const Adjacency& edges, const Segments& graphs);

// Eq. 8: times [rows] to [rows, width], where column 0 is linear and the others are sines.
Tensor time2vec(const Tensor& times, const Tensor& frequencies, const Tensor& phases);
// The last hidden state [batch, hidden] for x [batch, steps, inputs]. `weights` has the rows for the hidden
// state, then those for the inputs, then the bias; its 4 * hidden columns are the input, forget, candidate
// and output gates.
Tensor lstm(const Tensor& x, const Tensor& weights);

}  // namespace tailgrad
