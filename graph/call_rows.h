#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "graph/blocks.h"
#include "graph/whole_traces.h"

namespace tailgrad {

// Rows of Alibaba's call graphs. A call may have two, and its id is its place in the tree, such as 0.1.2.
class CallRows {
 public:
  struct Call {
    uint64_t callee;     // A hash of its name, or zero if that was not recorded.
    uint64_t operation;  // From SpanTable::operation.
    int64_t start_us;
    int64_t duration_us : 62;  // -1 if it was not recorded.
    bool caller_known : 1;
    bool queued : 1;
  };

  struct Row {
    std::string_view rpc_id() const { return {id_text, id_size}; }

    const char* id_text;
    size_t id_size;
    Call call;
  };

  void add(std::string_view trace_id, std::string_view rpc_id, const Call& call) {
    rows_.add(trace_id, {ids_.add(rpc_id).data(), rpc_id.size(), call});
    id_bytes_ += std::ssize(rpc_id);
  }

  const TraceRuns<Row>& rows() const { return rows_; }
  // About what they take in memory.
  int64_t bytes() const { return rows_.bytes() + id_bytes_; }

 private:
  TraceRuns<Row> rows_;
  Blocks<char> ids_;
  int64_t id_bytes_ = 0;
};

// With one span a call.
WholeTraces whole_traces(std::span<const CallRows> parts);

}  // namespace tailgrad
