#pragma once

#include <span>

#include "graph/span_table.h"
#include "graph/traces.h"

namespace tailgrad {

// Gathers spans into traces, on all threads, and keeps every trace that has one root.
Traces assemble_traces(std::span<const SpanTable> tables);

}  // namespace tailgrad
