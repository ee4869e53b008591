#pragma once

#include <cstdint>
#include <vector>

#include "graph/call_tree.h"
#include "graph/numbering.h"
#include "graph/span_tree.h"

namespace tailgrad {

// Finds which span graph and which PERT graph a trace has (section 4.1). Reused from trace to trace.
class VariantFinder {
 public:
  // Equal exactly when the graphs are.
  struct Hashes {
    uint64_t span;
    uint64_t pert;
  };

  Hashes examine(const SpanTree& tree);

  // A span of the tree that was examined last, as if at random, but the same whatever the order of the spans.
  struct Drawn {
    uint64_t operation;
    int64_t own_us;  // Its duration, less the time in which a call that it waits for was under way.
  };
  Drawn draw_span(const SpanTree& tree) const;

  // The canonical forms of the tree that was examined last. `operations` numbers the spans' operation keys.
  CallTree span_variant(const SpanTree& tree, const Numbering& operations) const;
  CallTree pert_variant(const SpanTree& tree, const Numbering& operations) const;

 private:
  struct Subtree {
    Hashes hashes;
    int32_t sent;
    int32_t returned;
    int64_t waited_us;
  };

  // At one instant, calls end before others start, and calls of no length come between.
  enum class Rank : int32_t { kEnd, kInstant, kStart };

  struct Event {
    int64_t time_us;
    Rank rank;
    int32_t call;
  };

  void order_events(const SpanTree& tree, int32_t parent);

  std::vector<Subtree> subtrees_;
  std::vector<Event> events_;
};

}  // namespace tailgrad
