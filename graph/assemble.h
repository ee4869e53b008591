#pragma once

#include <span>

#include "base/function_ref.h"
#include "base/ranks.h"
#include "graph/span_table.h"
#include "graph/span_tree.h"
#include "graph/traces.h"
#include "graph/whole_traces.h"

namespace tailgrad {

// Gathers spans into traces, on all threads, and keeps every trace that has one root. Of each it keeps a
// request, and its call tree if that is new.
class Assembler {
 public:
  // Between them, the ranks' tables name every operation that add() will meet. Their spans are not read.
  Assembler(std::span<const SpanTable> tables, const Ranks& ranks);

  void add(const WholeTraces& whole);
  // With the traces of all ranks.
  Traces finish() &&;

 private:
  struct Name {
    std::string service, operation;
  };
  // Of one kind, numbered as the catalog's trees are.
  struct Variants {
    Numbering::Entry add(uint64_t hash);

    Numbering numbers;
    std::vector<uint64_t> hashes;
  };

  void merge(std::string_view message);
  void name_in_order_of_appearance();

  const Ranks& ranks_;
  Numbering operations_;
  std::vector<Name> names_;
  Variants span_, pert_;
  // Until finish(), numbers are in the order of arrival, and a request's API is its root's operation.
  Traces traces_;
};

// The same for tables that hold everything.
Traces assemble_traces(std::span<const SpanTable> tables);

// Calls visit(trace id, tree) for each of the same traces, on this thread and in no fixed order. Returns
// the counts of those that were dropped.
CountsByReason for_each_trace(std::span<const SpanTable> tables,
                              FunctionRef<void(const std::string&, const SpanTree&)> visit);

}  // namespace tailgrad
