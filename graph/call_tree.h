#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "graph/buckets.h"

namespace tailgrad {

// A span without its times. A parent with k calls sees 2k events, and `sent` and `returned` are this call's
// places among them.
struct Call {
  int32_t operation = 0;  // Into Catalog::operations.
  int32_t parent = -1;    // An earlier call, or -1 for the root.
  int32_t sent = 0;
  int32_t returned = 0;
  bool detached = false;  // The parent does not wait for it.

  bool operator==(const Call&) const = default;
};

// A variant in its compact form, from which span_graph and pert_graph build its graphs. The root is first.
using CallTree = std::vector<Call>;

// The calls that each call makes.
Buckets children_of(const CallTree& tree);

// Whether this is a tree whose graphs can be built. For trees that come from a file.
bool is_well_formed(const CallTree& tree, int32_t operation_count);

// Each span's parent is drawn from the spans before it, and all calls are sequential.
CallTree random_call_tree(int32_t spans, Random& random);

}  // namespace tailgrad
