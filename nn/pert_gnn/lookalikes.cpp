#include "nn/pert_gnn/lookalikes.h"

#include <ranges>

#include "base/threads.h"
#include "graph/numbering.h"

namespace tailgrad::pert {
namespace {

// Gives a row to the first node of each look, in one mixture at a time.
class RowsByLook {
 public:
  explicit RowsByLook(std::span<const uint64_t> looks) : looks_(looks) {}

  void start_mixture(size_t expected_rows) {
    numbers_.clear(expected_rows);
    first_ = static_cast<int32_t>(rows.nodes.size());
  }
  void end_mixture() { rows.sizes.push_back(numbers_.size()); }

  int32_t row_of(int32_t node) {
    const auto [number, is_new] = numbers_.add(looks_[node]);
    if (is_new) rows.nodes.push_back(node);
    return first_ + number;
  }

  Lookalikes::Rows rows;

 private:
  std::span<const uint64_t> looks_;
  Numbering numbers_;
  int32_t first_ = 0;
};

}  // namespace

// The colour refinement of Weisfeiler and Leman.
Lookalikes::Lookalikes(GraphSet graphs, Index edge_kinds, std::vector<uint64_t> inputs, int layers)
    : graphs_(std::move(graphs)), edge_kinds_(std::move(edge_kinds)) {
  const Csr incoming = graphs_.edges().incoming();
  const int32_t* kinds = edge_kinds_.ids().data();
  looks_.push_back(std::move(inputs));
  for (int layer = 0; layer < layers; ++layer) {
    std::vector<uint64_t> wider(incoming.rows);
    const std::vector<uint64_t>& looks = looks_.back();
    parallel_for(incoming.rows, 1 << 14, [&](int64_t begin, int64_t end) {
      for (int64_t node = begin; node < end; ++node) {
        uint64_t around = 0;
        for (int32_t at = incoming.offsets[node]; at < incoming.offsets[node + 1]; ++at)
          around += mix_keys(looks[incoming.columns[at]], kinds[incoming.edge_ids[at]]);
        wider[node] = mix_keys(looks[node], around);
      }
    });
    looks_.push_back(std::move(wider));
  }
}

Lookalikes::Rows Lookalikes::rows_read_by(const Rows& made, std::span<const uint64_t> looks,
                                          LayerEdges& layer) const {
  const Csr incoming = graphs_.edges().incoming();
  const int32_t* stored_kinds = edge_kinds_.ids().data();
  int32_t edge_count = 0;
  for (const int32_t node : made.nodes) edge_count += incoming.offsets[node + 1] - incoming.offsets[node];
  const CsrArrays reads = CsrArrays::uninitialised(static_cast<int32_t>(made.nodes.size()), edge_count,
                                                   incoming.max_degree, Device::cpu);
  const auto [offsets, sources, edge_ids] = reads.output();
  const Ids targets(edge_count, Device::cpu);
  std::vector<int32_t> kinds(edge_count);
  std::vector<int32_t> own(made.nodes.size());
  RowsByLook read(looks);
  int32_t edge = offsets[0] = 0;
  for (int32_t row = 0; const int32_t size : made.sizes) {
    read.start_mixture(size);
    for (const int32_t end = row + size; row < end; ++row) {
      const int32_t node = made.nodes[row];
      own[row] = read.row_of(node);
      for (int32_t at = incoming.offsets[node]; at < incoming.offsets[node + 1]; ++at, ++edge) {
        sources[edge] = read.row_of(incoming.columns[at]);
        targets.data()[edge] = row;
        edge_ids[edge] = edge;
        kinds[edge] = stored_kinds[incoming.edge_ids[at]];
      }
      offsets[row + 1] = edge;
    }
    read.end_mixture();
  }
  const auto count = static_cast<int32_t>(read.rows.nodes.size());
  const int32_t most_readers = max_degree({sources, sources + edge_count}, count);
  layer = {Adjacency(reads, CsrArrays::build(reads.columns, targets, count, most_readers)),
           Index(kinds, edge_kinds_.range()), Index(own, count)};
  return std::move(read.rows);
}

Lookalikes::Merged Lookalikes::merge(std::span<const Mixture* const> mixtures) const {
  constexpr size_t kUsualRows = 128;
  const std::vector<int32_t>& first_nodes = graphs_.first_nodes();
  Merged merged;
  RowsByLook outputs(looks_.back());
  for (const Mixture* mixture : mixtures) {
    outputs.start_mixture(kUsualRows);
    for (const auto [variant, probability] : std::views::zip(mixture->variants, mixture->probabilities)) {
      const double weight = probability / graphs_.size(variant);
      for (int32_t node = first_nodes[variant]; node < first_nodes[variant + 1]; ++node) {
        const int32_t row = outputs.row_of(node);
        if (row == std::ssize(merged.weights)) merged.weights.push_back(0);
        merged.weights[row] += weight;
      }
    }
    outputs.end_mixture();
  }
  merged.inputs = merged.outputs = std::move(outputs.rows);
  merged.layers.resize(looks_.size() - 1);
  for (size_t layer = merged.layers.size(); layer-- > 0;)
    merged.inputs = rows_read_by(merged.inputs, looks_[layer], merged.layers[layer]);
  return merged;
}

}  // namespace tailgrad::pert
