#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "graph/span_tree.h"

namespace tailgrad {

// What the threads have read, trace by trace. It points into that.
struct WholeTraces {
  struct Linked {
    const char* drop_reason;  // Null if the trace is kept.
    float weight = 1;
  };

  int64_t count = 0;
  std::function<std::string_view(int64_t trace)> id_of;
  // Each thread needs a copy of its own.
  std::function<Linked(int64_t trace, SpanTree& tree)> link;
};

WholeTraces whole_traces(std::span<const SpanTable> tables);

}  // namespace tailgrad
