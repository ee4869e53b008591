#pragma once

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
  uint64_t key = 0;               // Of its dropout masks.
  std::vector<Mixture> mixtures;  // One a topology.
  std::vector<Member> requests;
};

// Parts that go through the network together.
using Shard = std::vector<Part>;

// Joins the part to the last one if both are of one group.
void add_part(Shard& shard, Part part);

// Deals the parts out in order. On the CPU, to shards of about equal cost that fit a core's cache and come in
// multiples of the thread count; on the GPU, to as few as its memory is sure to hold.
std::vector<Shard> shard_parts(std::vector<Part> parts, std::span<const Topology> topologies, Device device);

// All that the network reads of a shard. Only lists of indices and a few numbers a request go to the device.
struct Batch {
  // The variants of every part's mixture, as one graph of many pieces.
  struct Graphs {
    SatGraphs structure;  // With neighbourhoods only for the SAT.
    Index edge_kinds;     // Only for edge attention.
    Index operations;
    Tensor features;  // The nodes' own, then their services' readings.
    Index slots;      // Only with readings: see Topology.
    RowKeys node_keys;
    Segments parts;  // Of the graphs.
    Tensor weights;  // p(g | A) of Eq. 6 times the kind's weight in Eq. 7.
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
