#pragma once

#include "base/random.h"
#include "kernels/views.h"

namespace tailgrad {

// The arrays of a Csr, while they are being written.
struct CsrOutput {
  int32_t *offsets, *columns, *edge_ids;
};

// Groups edges by their row, keeping their order.
struct BuildCsr {
  int32_t rows, edges;
  const int32_t *row_of_edge, *column_of_edge;
  CsrOutput out;

  void cpu() const;
  void cuda() const;
};

// out[i] = table[at[i]] * scale + plus[i]. A null `table` or `at` is the identity, and a null `plus` is 0.
struct Reindex {
  int32_t size;
  const int32_t* table = nullptr;
  const int32_t* at = nullptr;
  int32_t scale = 1;
  const int32_t* plus = nullptr;
  int32_t* out;

  constexpr void write(int64_t i) const {
    const int32_t place = at != nullptr ? at[i] : static_cast<int32_t>(i);
    out[i] = (table != nullptr ? table[place] : place) * scale + (plus != nullptr ? plus[i] : 0);
  }

  void cpu() const;
  void cuda() const;
};

// Runs of stored items, such as graphs' nodes, laid end to end: run r starts at stored[r] in the store, and
// fills the batch from offsets[r] to offsets[r + 1].
struct Runs {
  int32_t count;
  int32_t longest;
  const int32_t *stored, *offsets;
};

// Says of each item of a batch which run it is in, where it is stored, and its random key. Outputs may be
// null.
struct ExpandRuns {
  Runs runs;
  const uint64_t* run_keys = nullptr;  // needed for `item_keys`
  int32_t* run_of_item = nullptr;
  int32_t* stored_item = nullptr;
  uint32_t* item_keys = nullptr;

  constexpr void write(int32_t run, int32_t item) const {
    const int32_t at = runs.offsets[run] + item;
    if (run_of_item != nullptr) run_of_item[at] = run;
    if (stored_item != nullptr) stored_item[at] = runs.stored[run] + item;
    if (item_keys != nullptr) item_keys[at] = static_cast<uint32_t>(mix_keys(run_keys[run], item));
  }

  void cpu() const;
  void cuda() const;
};

// Copies chosen graphs out of a stored Csr into a batch's, renumbering nodes and edges. out.offsets is
// written in full if there is at least one graph.
struct BatchCsr {
  Runs nodes, edges;
  Csr stored;
  CsrOutput out;

  // Copies the graph's node and edge of this number, as far as it has them. Call it for every number up to
  // and including the larger of the two counts.
  constexpr void write(int32_t graph, int32_t item) const {
    const int32_t node_shift = nodes.offsets[graph] - nodes.stored[graph];
    const int32_t edge_shift = edges.offsets[graph] - edges.stored[graph];
    const int32_t node = nodes.offsets[graph] + item;
    const int32_t edge = edges.offsets[graph] + item;
    if (node < nodes.offsets[graph + 1] + (graph + 1 == nodes.count ? 1 : 0)) {
      out.offsets[node] = stored.offsets[node - node_shift] + edge_shift;
    }
    if (edge < edges.offsets[graph + 1]) {
      out.columns[edge] = stored.columns[edge - edge_shift] + node_shift;
      out.edge_ids[edge] = stored.edge_ids[edge - edge_shift] + edge_shift;
    }
  }

  void cpu() const;
  void cuda() const;
};

}  // namespace tailgrad
