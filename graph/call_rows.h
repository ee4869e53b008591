#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/span_table.h"

namespace tailgrad {

// Rows of Alibaba's call graphs. A call may have two, and its id is its place in the tree, such as 0.1.2.
struct CallRows {
  struct Row {
    std::string rpc_id;
    uint64_t callee;     // A hash of its name, or zero if that was not recorded.
    uint64_t operation;  // From SpanTable::operation.
    int64_t start_us;
    int64_t duration_us;  // -1 if it was not recorded.
    int32_t trace;        // In `trace_ids`.
    bool caller_known;
    bool queued;
  };

  int32_t number_of(std::string_view trace_id) {
    const auto [number, is_new] = trace_numbers.add(hash_text(trace_id));
    if (is_new) trace_ids.emplace_back(trace_id);
    return number;
  }

  // About what they take in memory, with room for the lists to grow.
  int64_t bytes() const { return 2 * (std::ssize(rows) + std::ssize(trace_ids)) * int64_t{sizeof(Row)}; }

  std::vector<std::string> trace_ids;
  Numbering trace_numbers;
  std::vector<Row> rows;
};

// Adds tables that hold one span a call.
void link_call_rows(std::span<const CallRows> parts, std::vector<SpanTable>& tables);

}  // namespace tailgrad
