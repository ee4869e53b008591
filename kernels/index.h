#pragma once

#include <memory>
#include <span>

#include "kernels/adjacency.h"

namespace tailgrad {

// A list of ids on a device, each known to lie in [0, range): rows to gather, labels, or the group of each
// row. Copies are cheap.
class Index {
 public:
  Index() = default;
  Index(std::span<const int32_t> ids, int64_t range, Device device = Device::cpu);

  int32_t size() const { return static_cast<int32_t>(ids().size()); }
  int32_t range() const;
  Device device() const { return ids().device(); }
  const Ids& ids() const;

  // The ids at the places `at`.
  Index operator[](const Index& at) const;

  // Each pair of ids as one: this * inner.range() + inner. It picks rows of a table with two leading axes.
  Index paired_with(const Index& inner) const;

  // An edge from each place to its id. It is built on first use.
  const Adjacency& adjacency() const;

 private:
  friend class Segments;
  friend class GraphBatch;
  struct State;

  // For ids that were computed on the device and are in range by construction.
  Index(Ids ids, int32_t range);
  // For rising ids, which need no sorting: id r fills the places from offsets[r] to offsets[r + 1].
  Index(Ids ids, Ids offsets, int32_t longest);
  State& state() const;

  std::shared_ptr<State> state_;
};

// Consecutive runs of rows, such as the nodes of each graph in a batch. Copies are cheap.
class Segments {
 public:
  Segments() = default;
  explicit Segments(std::span<const int32_t> sizes, Device device = Device::cpu);

  int32_t count() const { return index_.range(); }
  int32_t rows() const { return index_.size(); }
  int32_t longest() const;
  Device device() const { return index_.device(); }
  const int32_t* offsets() const;

  // Each row's segment.
  const Index& index() const { return index_; }

 private:
  Index index_;
};

// 0, then the running sums of `sizes`.
std::vector<int32_t> offsets_of(std::span<const int32_t> sizes, std::string_view what);

}  // namespace tailgrad
