#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/memory.h"
#include "kernels/topology.h"

namespace tailgrad {

using Ids = DeviceArray<int32_t>;

// Edge e goes from sources[e] to targets[e]. Self-loops and repeated edges are allowed.
struct EdgeList {
  std::vector<int32_t> sources, targets;
};

// The memory behind a Csr.
struct CsrArrays {
  Ids offsets, columns, edge_ids;
  int32_t max_degree = 0;
  DeviceArray<RowTask> schedule;

  static CsrArrays uninitialised(int32_t rows, int32_t edges, int32_t max_degree, Device device);
  static CsrArrays build(const Ids& row_of_edge, const Ids& column_of_edge, int32_t rows, int32_t max_degree);

  CsrOutput output() const { return {offsets.data(), columns.data(), edge_ids.data()}; }
  Csr view() const;
};

// A directed graph on a device, grouped both by target and by source, so that the forward and the backward
// pass each gather and neither scatters. Sources and targets may be two different sets. Copies are cheap.
class Adjacency {
 public:
  Adjacency() = default;
  Adjacency(const EdgeList& edges, int64_t nodes, Device device = Device::cpu)
      : Adjacency(edges, nodes, nodes, device) {}
  Adjacency(const EdgeList& edges, int64_t sources, int64_t targets, Device device = Device::cpu);
  Adjacency(CsrArrays incoming, CsrArrays outgoing);

  Csr incoming() const { return sides().incoming.view(); }
  Csr outgoing() const { return sides().outgoing.view(); }
  int32_t source_count() const { return outgoing().rows; }
  int32_t target_count() const { return incoming().rows; }
  int32_t edge_count() const { return incoming().edges; }
  Device device() const { return sides().incoming.offsets.device(); }

 private:
  struct Sides {
    CsrArrays incoming, outgoing;
  };
  const Sides& sides() const;

  std::shared_ptr<const Sides> sides_;
};

// How often the most frequent of these rows occurs.
int32_t max_degree(std::span<const int32_t> rows, int32_t row_count);

// `count` as an index, or an error if there are too many of `what`.
int32_t checked_count(int64_t count, std::string_view what);

// An error unless every id is in [0, range).
void check_ids(std::span<const int32_t> ids, int64_t range, std::string_view what);

}  // namespace tailgrad
