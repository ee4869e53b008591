#include "kernels/adjacency.h"

#include <algorithm>

#include "base/error.h"
#include "kernels/cuda/schedule.h"

namespace tailgrad {
namespace {

// Leaves room for kernels to round a count up to whole blocks.
constexpr int64_t kMaxCount = 2'000'000'000;

}  // namespace

int32_t max_degree(std::span<const int32_t> rows, int32_t row_count) {
  std::vector<int32_t> degrees(row_count);
  int32_t largest = 0;
  for (const int32_t row : rows) largest = std::max(largest, ++degrees[row]);
  return largest;
}

int32_t checked_count(int64_t count, std::string_view what) {
  require(count >= 0 && count <= kMaxCount, "the number of {} must be from 0 to {}, not {}", what, kMaxCount,
          count);
  return static_cast<int32_t>(count);
}

void check_ids(std::span<const int32_t> ids, int64_t range, std::string_view what) {
  uint32_t largest = 0;  // A loop without an exit is vectorised.
  for (const int32_t id : ids) largest = std::max(largest, static_cast<uint32_t>(id));
  if (largest < std::min<int64_t>(range, INT32_MAX)) return;
  for (const int32_t id : ids) require(id >= 0 && id < range, "{} {} is outside [0, {})", what, id, range);
}

CsrArrays CsrArrays::uninitialised(int32_t rows, int32_t edges, int32_t max_degree, Device device) {
  return {Ids(rows + 1, device), Ids(edges, device), Ids(edges, device), max_degree};
}

CsrArrays CsrArrays::build(const Ids& row_of_edge, const Ids& column_of_edge, int32_t rows,
                           int32_t max_degree) {
  const auto edges = static_cast<int32_t>(row_of_edge.size());
  CsrArrays csr = uninitialised(rows, edges, max_degree, row_of_edge.device());
  run(row_of_edge.device(), BuildCsr{rows, edges, row_of_edge.data(), column_of_edge.data(), csr.output()});
  return csr;
}

Csr CsrArrays::view() const {
  return {.rows = static_cast<int32_t>(offsets.size()) - 1,
          .edges = static_cast<int32_t>(columns.size()),
          .max_degree = max_degree,
          .offsets = offsets.data(),
          .columns = columns.data(),
          .edge_ids = edge_ids.data(),
          .schedule = schedule.data()};
}

Adjacency::Adjacency(const EdgeList& edges, int64_t sources, int64_t targets, Device device) {
  require(edges.sources.size() == edges.targets.size(), "an edge list has {} sources but {} targets",
          edges.sources.size(), edges.targets.size());
  checked_count(std::ssize(edges.sources), "edges");
  const int32_t source_count = checked_count(sources, "nodes");
  const int32_t target_count = checked_count(targets, "nodes");
  check_ids(edges.sources, sources, "an edge's source");
  check_ids(edges.targets, targets, "an edge's target");
  const Ids from(edges.sources, device);
  const Ids to(edges.targets, device);
  CsrArrays incoming = CsrArrays::build(to, from, target_count, max_degree(edges.targets, target_count));
  CsrArrays outgoing = CsrArrays::build(from, to, source_count, max_degree(edges.sources, source_count));
  if (device == Device::cuda) {
    for (CsrArrays* side : {&incoming, &outgoing}) side->schedule = cuda::schedule_rows(side->view());
  }
  *this = Adjacency(std::move(incoming), std::move(outgoing));
}

Adjacency::Adjacency(CsrArrays incoming, CsrArrays outgoing)
    : sides_(std::make_shared<Sides>(Sides{std::move(incoming), std::move(outgoing)})) {}

const Adjacency::Sides& Adjacency::sides() const {
  require(sides_ != nullptr, "an Adjacency was used before it was given a graph");
  return *sides_;
}

}  // namespace tailgrad
