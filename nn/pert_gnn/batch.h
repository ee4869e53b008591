#pragma once

#include "base/ranks.h"
#include "nn/graph_layers.h"
#include "nn/pert_gnn/dataset.h"
#include "nn/pert_gnn/topology.h"

namespace tailgrad::pert {

// Some of a group's requests, with every random choice about them made. The group is encoded once for all.
struct Part {
  struct Member {
    int32_t request;
    bool blind = false;  // Its history is hidden.
  };

  int32_t api = 0;
  int32_t snapshot = 0;
  uint64_t key = 0;  // Of its dropout masks.
  // One a topology. For the DAG encoder, all of a shard's parts but the first may have none. They are then of
  // its API, and go through its graphs side by side, which costs a fraction.
  std::vector<Mixture> mixtures;
  std::vector<Member> requests;
};

// Parts that go through the network together.
using Shard = std::vector<Part>;

// Joins the part to the last one if both are of one group.
void add_part(Shard& shard, Part part);

// Deals the parts out in order. On the CPU, to shards of about equal cost that fit a core's cache and come in
// multiples of the thread count; on the GPU, to as few as its memory is sure to hold.
std::vector<Shard> shard_parts(std::vector<Part> parts, std::span<const Topology> topologies, Device device);

// This rank's run of the parts. The runs cost about the same.
std::vector<Part> parts_of_rank(std::vector<Part> parts, std::span<const Topology> topologies,
                                const Ranks& ranks);

// All that the network reads of a shard. Only lists of indices and a few numbers a request go to the device.
struct Batch {
  // The variants of every part's mixture, as one graph of many pieces.
  struct Graphs {
    SatGraphs structure;             // With neighbourhoods only for the SAT. Empty if lookalikes are merged.
    std::vector<LayerEdges> layers;  // Only for edge attention.
    // If so, a row stands for nodes that look alike, and `parts` and `weights` are of the last layer's rows.
    bool merged = false;
    // The next three have a row a node. For the DAG encoder they have one for each kind of span in a part and
    // each of the `columns`.
    Segments rows;  // Of each part that has graphs.
    Index operations;
    Tensor features;  // Its own, then its service's readings.
    Index slots;      // Only with readings: see Topology.
    RowKeys node_keys;
    Segments parts;  // Of the graphs.
    Tensor weights;  // p(g | A) of Eq. 6 times the kind's weight in Eq. 7.

    // Only for the DAG encoder.
    int64_t columns = 1;  // How many parts share each graph.
    Index row_of_node;
    Index sinks;        // Each graph's last node.
    Tensor row_counts;  // How many nodes of the part's mean graph have the row.
  };

  Batch(const Shard& shard, const Dataset& data, std::span<const Topology> topologies, const Schema& schema,
        const Settings& settings);

  std::vector<Graphs> graphs;  // One a topology.
  Index apis;                  // Each part's embedding row.
  Segments parts;              // Of the requests.
  Tensor history;
  Tensor context;  // Only with the history of several scales.
  Tensor hours;    // Only if the schema uses time.
  Tensor targets;  // [requests, 1], for the loss alone.

  // Only for the DAG encoder, with a row a request: the log latency on its API's scale; how fresh the
  // readings are, from 0 to 1; and the factor and offset that take that scale to the one of `targets`.
  enum PathColumn : uint8_t { kLogTarget, kFreshness, kFactor, kOffset, kPathColumns };
  Tensor for_paths;
  Tensor column(PathColumn which) const { return slice(for_paths, 1, which, which + 1); }
};

}  // namespace tailgrad::pert
