#pragma once

#include "base/function_ref.h"
#include "graph/read.h"
#include "graph/readers/format.h"

namespace tailgrad {

struct ReadJob {
  std::span<const std::string> paths;
  Content wanted;
  const ReadListener& listener;
  const ColumnNames& columns;
  const Ranks& ranks;
  // See Workspace.
  const TracedServices* services = nullptr;
  std::optional<std::string_view> replica_attribute;
};

// Reads this rank's share of the files, and returns each thread's share of that. A thread calls `after_piece`
// after each piece. A fault in the input is the same error on every rank.
std::vector<Workspace> read_in_parallel(
    const ReadJob& job, FunctionRef<void(Workspace&)> after_piece = [](Workspace& /*workspace*/) {});

}  // namespace tailgrad
