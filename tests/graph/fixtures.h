#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "graph/assemble.h"
#include "graph/read.h"
#include "graph/times.h"
#include "tests/scratch_folder.h"

namespace tailgrad {

inline constexpr int64_t kSecond = kMicrosPerSecond;

struct TestSpan {
  std::string id;
  std::string parent;
  std::string service;
  int64_t start_us;
  int64_t end_us;
  bool detached = false;
};

using TestTrace = std::vector<TestSpan>;

// The traces get the ids 1, 2...
inline Traces assemble(const std::vector<TestTrace>& traces) {
  SpanTable table;
  for (size_t trace = 0; trace < traces.size(); ++trace) {
    for (const TestSpan& span : traces[trace]) {
      table.add(std::to_string(trace + 1),
                {span_id(span.id), span_id(span.parent), table.operation(span.service, "op"), span.start_us,
                 span.end_us - span.start_us, span.detached});
    }
  }
  return assemble_traces({&table, 1});
}

// Of the first API and variants, and not sampled.
inline auto is_request(const char* trace_id, int64_t start_us, int64_t latency_us) {
  return testing::FieldsAre(trace_id, start_us, latency_us, 0, 0, 0, 1.0F, testing::_, testing::_);
}

inline Traces traces_at(const std::string& path) { return read_traces({&path, 1}); }

inline Traces traces_in(std::string_view text) { return traces_at(ScratchFolder().write("input", text)); }

inline Metrics metrics_in(std::string_view text, const std::vector<std::string>& services = {}) {
  const ScratchFolder folder;
  return read_metrics(std::vector{folder.write("query.json", text)}, services);
}

// The message of the Error that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string error_in(std::string_view text) {
  return error_of([&] { traces_in(text); });
}

}  // namespace tailgrad
