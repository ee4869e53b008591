#include "nn/graph_layers.h"

#include <cmath>

namespace tailgrad {

namespace {

int checked_heads(int heads, int64_t width) {
  require(heads > 0 && width % heads == 0, "a width of {} does not split into {} heads", width, heads);
  return heads;
}

}  // namespace

Gcn::Gcn(const Parameters& parameters, int64_t in, int64_t out)
    : weight(
          parameters.uniform("weight", {in, out}, std::sqrt(6 / static_cast<double>(in + out)))),  // Glorot
      bias(parameters.full("bias", {out}, 0)) {}

Tensor Gcn::operator()(const Tensor& x, const Adjacency& graph) const {
  const Tensor ones = Tensor::full({graph.source_count(), 1}, 1, x.options());
  const Tensor scale = ones / sqrt(message_passing(ones, graph) + 1);
  const Tensor messages = matmul(x, weight) * scale;
  return (messages + message_passing(messages, graph)) * scale + bias;
}

TransformerConv::TransformerConv(const Parameters& parameters, int64_t in, int64_t out, int heads)
    : query(parameters / "query", in, out),
      key(parameters / "key", in, out),
      value(parameters / "value", in, out),
      skip(parameters / "skip", in, out),
      heads(checked_heads(heads, out)) {}

Tensor TransformerConv::between(const Tensor& sources, const Tensor& targets, const Adjacency& graph,
                                const Tensor& edge_bias) const {
  const Tensor attended =
      edge_attention(query(targets), key(sources), value(sources), graph, heads, edge_bias);
  return attended + skip(targets);
}

SatLayer::SatLayer(const Parameters& parameters, int64_t width, int heads, int gnn_layers)
    : query(parameters / "query", width, width, Bias::without),
      key(parameters / "key", width, width, Bias::without),
      value(parameters / "value", width, width, Bias::without),
      output(parameters / "output", width, width),
      attention_norm(parameters / "attention_norm", width),
      feed_forward(parameters / "feed_forward", {width, 2 * width, width}),
      feed_forward_norm(parameters / "feed_forward_norm", width),
      heads(checked_heads(heads, width)) {
  for (int i = 0; i < gnn_layers; ++i) {
    gnn.emplace_back(parameters / "gnn" / std::to_string(i), std::vector{width, width});
  }
}

Tensor SatLayer::operator()(const Tensor& x, const SatGraphs& batch, const DropoutMasks& drop) const {
  Tensor local = x;
  for (const Gin& layer : gnn) local = layer(local, batch.edges, Activation::relu);  // Eq. 12
  const Tensor structure = message_passing(local, batch.neighbourhoods);             // Eq. 13
  // Eq. 14-15
  const Tensor attended = graph_attention(query(structure), key(structure), value(x), batch.graphs, heads);
  // Eq. 16
  const Tensor mixed = attention_norm(x + drop(output(attended), 0));
  return feed_forward_norm(mixed + drop(feed_forward(mixed), 1));
}

}  // namespace tailgrad
