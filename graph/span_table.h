#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/numbering.h"
#include "graph/origin.h"
#include "graph/trace_runs.h"

namespace tailgrad {

// The latest time and longest duration that a reader accepts: the year 2255. Sums of two cannot overflow.
inline constexpr int64_t kMaxTimeUs = int64_t{1} << 53;

// The span_id of no text.
inline constexpr uint64_t kNoParent = 0;
inline constexpr std::string_view kUnknownService = "unknown_service";  // As in OpenTelemetry.

// Definition 3.1.
struct Span {
  uint64_t id;
  uint64_t parent;     // An id, or kNoParent.
  uint64_t operation;  // From SpanTable::operation.
  int64_t start_us;
  int64_t duration_us : 60;
  bool detached : 1;     // The parent does not wait for this call.
  bool is_server : 1;    // If a client's span has the same id, that is its parent.
  bool no_start : 1;     // Such as tags that were sent after the fact.
  bool no_duration : 1;  // It had not ended, or its end was lost.

  int64_t end_us() const { return start_us + duration_us; }
};

// What every reader fills. Each thread has a table of its own, and a trace may be spread over several.
class SpanTable : public TraceRuns<Span> {
 public:
  struct OperationName {
    uint64_t key;
    std::string service;
    std::string name;
    Origin origin;
  };

  // The key that stands for this pair of names in every table. Ids in a path do not count.
  uint64_t operation(std::string_view service, std::string_view name) {
    return keys_of(service, name).operation;
  }

  // Origins are few, so they are told apart here and spans stay small.
  uint64_t operation(std::string_view service, std::string_view name, const Origin& origin) {
    return keys_of(service, name, &origin).operation;
  }

  struct Keys {
    uint64_t service, operation;
  };

  Keys keys_of(std::string_view service, std::string_view name, const Origin* origin = nullptr);

  // The names stay.
  void forget_spans() { static_cast<TraceRuns&>(*this) = {}; }

  const std::vector<OperationName>& operations() const { return operations_; }

 private:
  void add_spelling(std::string_view service, std::string_view name, const Origin& origin, uint64_t seed);

  Numbering spellings_;
  std::vector<Keys> keys_of_spelling_;
  Numbering known_;
  std::vector<OperationName> operations_;
};

}  // namespace tailgrad
