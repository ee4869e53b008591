#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/ranks.h"
#include "graph/metrics.h"
#include "graph/readers/csv.h"
#include "graph/span_table.h"
#include "graph/traces.h"

// Any path may be a file, a folder or an archive, compressed or not. Formats are recognised by content.
namespace tailgrad {

// Called from any thread, but from one at a time.
struct ReadListener {
  // Bytes as they lie on disk. The total is zero for a pipe.
  std::function<void(int64_t done, int64_t total)> progress;
  // Told of files in a folder or archive that were passed over.
  std::function<void(const std::string& message)> warning;
};

// Names the paths in a few words, for a message.
std::string describe_paths(std::span<const std::string> paths);

inline constexpr int64_t kUsualSpanBytes = int64_t{512} << 20;

// Fails unless at least one trace is kept. Spans past `span_bytes` wait in a temporary file. The ranks share
// the work, and each gets the whole result.
Traces read_traces(std::span<const std::string> paths, const ReadListener& listener = {},
                   const ColumnNames& columns = {}, int64_t span_bytes = kUsualSpanBytes,
                   const Ranks& ranks = Ranks::alone());

// The spans with their origins. If `replica_attribute` is not empty, that tag or column gives their versions.
std::vector<SpanTable> read_spans(std::span<const std::string> paths, std::string_view replica_attribute,
                                  const ReadListener& listener = {}, const ColumnNames& columns = {});

// `services` are the names that the traces use. They decide which label of a series names its service.
// No paths give empty metrics.
Metrics read_metrics(std::span<const std::string> paths, std::span<const std::string> services,
                     const ReadListener& listener = {}, const ColumnNames& columns = {},
                     const Ranks& ranks = Ranks::alone());

}  // namespace tailgrad
