#pragma once

#include "nn/layers.h"

// Messages follow the edges' direction, so list both directions of an undirected graph. Each layer takes in a
// node's own features itself, so add no self-loops.
namespace tailgrad {

// Kipf and Welling's graph convolution: D^-1/2 (A + I) D^-1/2 x weight + bias.
struct Gcn {
  Gcn(const Parameters& parameters, int64_t in, int64_t out);
  Tensor operator()(const Tensor& x, const Adjacency& graph) const;

  Tensor weight, bias;
};

// The graph isomorphism network of Xu et al., with epsilon = 0: an MLP of x plus the sum of its neighbours.
struct Gin {
  Gin(const Parameters& parameters, const std::vector<int64_t>& widths) : mlp(parameters, widths) {}
  Tensor operator()(const Tensor& x, const Adjacency& graph, Activation last = Activation::none) const {
    return mlp(x + message_passing(x, graph), last);
  }

  Mlp mlp;
};

// Attention over incoming edges plus a linear map of the node itself, as PyG's TransformerConv has them.
// `out` is the width of all heads together.
struct TransformerConv {
  TransformerConv(const Parameters& parameters, int64_t in, int64_t out, int heads);
  // `edge_bias` [edges, heads] is added to the logits.
  Tensor operator()(const Tensor& x, const Adjacency& graph, const Tensor& edge_bias = {}) const {
    return between(x, x, graph, edge_bias);
  }
  // For a graph whose sources and targets are two sets.
  Tensor between(const Tensor& sources, const Tensor& targets, const Adjacency& graph,
                 const Tensor& edge_bias = {}) const;

  Linear query, key, value, skip;
  int heads;
};

// What a SatLayer reads of a batch of graphs.
struct SatGraphs {
  Adjacency edges;
  Adjacency neighbourhoods;  // an edge to each node from every node within k hops, itself included
  Segments graphs;
};

// A layer of the structure-aware transformer (Eq. 12-16). As in Chen et al., the attention and the
// feed-forward part each have a skip connection and a norm.
struct SatLayer {
  SatLayer(const Parameters& parameters, int64_t width, int heads, int gnn_layers = 2);
  Tensor operator()(const Tensor& x, const SatGraphs& batch, const DropoutMasks& drop = {}) const;

  std::vector<Gin> gnn;  // each one linear map and a ReLU
  Linear query, key, value, output;
  LayerNorm attention_norm;
  Mlp feed_forward;
  LayerNorm feed_forward_norm;
  int heads;
};

}  // namespace tailgrad
