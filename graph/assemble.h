#pragma once

#include <span>

#include "base/function_ref.h"
#include "graph/span_table.h"
#include "graph/span_tree.h"
#include "graph/traces.h"

namespace tailgrad {

// Gathers spans into traces, on all threads, and keeps every trace that has one root.
Traces assemble_traces(std::span<const SpanTable> tables);

// Calls visit(trace id, tree) for each of the same traces, on this thread and in no fixed order. Returns
// the counts of those that were dropped.
CountsByReason for_each_trace(std::span<const SpanTable> tables,
                              FunctionRef<void(const std::string&, const SpanTree&)> visit);

}  // namespace tailgrad
