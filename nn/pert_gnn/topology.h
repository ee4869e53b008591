#pragma once

#include "autograd/tensor.h"
#include "graph/graphs.h"
#include "kernels/graph_batch.h"
#include "nn/pert_gnn/lookalikes.h"
#include "nn/pert_gnn/schema.h"

namespace tailgrad::pert {

// Row 0 of the embeddings of operations, services and APIs stands for one that the model has not seen.
constexpr int32_t embedding_row(int32_t id) { return id + 1; }
inline constexpr int32_t kUnknown = -1;

// For each operation's row, its service's.
std::vector<int32_t> service_rows(const Catalog& catalog);

// Messages pass along each edge and against it.
inline constexpr int kDirectedEdgeKinds = 2 * kEdgeKindCount;

// For the DAG encoder, a span's features are the mean and deviation of its time, and its weight in what its
// service does beyond its spans, which is small where those spans can explain much. The unit of time makes
// each API's mean work this long, so the soft maximum blurs about a hundredth of that.
inline constexpr double kMeanWork = 100;
inline constexpr int64_t kMoments = 2;
inline constexpr int64_t kPathFeatures = kMoments + 1;

// For the others: its stage, whether its span is waited for, its two depths, and the random-walk encoding.
int64_t node_feature_count(const Settings& settings);

// Every variant of one kind with all that is known of its nodes, built once and kept on the device. After the
// schema's variants comes a lone unknown span, the graph of any unknown API.
struct Topology {
  Topology(const Schema& schema, GraphKind kind, const Settings& settings, TensorOptions options);

  // The API's mixture, or a sample of it for one training step.
  Mixture sample(int32_t api, uint64_t key) const;
  // In all of its variants together.
  int64_t nodes_of(const Mixture& mixture) const;

  GraphKind kind;
  std::vector<Mixture> mixtures;  // By API, and then the unknown API's.
  std::vector<size_t> sample_sizes;

  GraphSet graphs;
  GraphSet neighbourhoods;  // Only for the SAT.
  Index edge_kinds;         // Only for edge attention.
  // For edge attention on the CPU. Dropout would tell the nodes apart.
  std::optional<Lookalikes> lookalikes;
  // These have a row a node, unless there is a `row_of_node`.
  Tensor node_features;
  Index operations;  // Embedding rows.
  Index slots;       // The service's row within a snapshot of Dataset::readings().

  // Only for the DAG encoder. Its graphs keep just the nodes that take time or join two paths. An API's spans
  // of one operation share a row, and row 0 is every join's.
  std::vector<int32_t> first_rows;   // Of each API, and then the number of rows.
  std::vector<int32_t> row_of_node;  // 0 for a join, and else counted from 1 at its API's first.
  std::span<const int32_t> rows_of(int32_t variant) const {
    return std::span(row_of_node).subspan(graphs.first_nodes()[variant], graphs.size(variant));
  }
};

// One for each of graph_kinds().
std::vector<Topology> topologies_of(const Schema& schema, const Settings& settings, TensorOptions options);

}  // namespace tailgrad::pert
