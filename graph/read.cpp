#include "graph/read.h"

#include <fmt/format.h>

#include "base/threads.h"
#include "graph/assemble.h"
#include "graph/fields.h"
#include "graph/parallel_read.h"
#include "graph/readers/labels.h"
#include "graph/spill.h"

namespace tailgrad {
namespace {

constexpr const char* kNoTraceFiles = "no files of traces were given";

// A log's lines are linked with all of them in view, so the first rank gets them.
void send_to_first_rank(std::vector<AccessLog>& logs, const Ranks& ranks) {
  ByteWriter writer;
  for (const AccessLog& log : std::exchange(logs, {})) {
    for (const auto& [request_id, hop, start_us, duration_us] : log.lines)
      writer.put(*hop, request_id, start_us, duration_us);
  }
  std::vector<std::string> messages(ranks.count());
  messages[0] = std::move(writer.bytes);
  AccessLog& all = logs.emplace_back();
  for (const std::string& message : ranks.exchange(std::move(messages))) {
    for (ByteReader reader(message); !reader.done();) {
      AccessLog::Line& line = all.lines.emplace_back();
      line.hop = &*all.hops.insert(reader.next<AccessLog::Hop>()).first;
      reader.get(line.request_id, line.start_us, line.duration_us);
    }
  }
}

// What all threads have read, with the logs' lines as spans.
struct Gathered {
  std::vector<SpanTable> tables;
  std::vector<CallRows> call_rows;

  void add_to(Assembler& assembler) const {
    assembler.add(whole_traces(tables));
    assembler.add(whole_traces(call_rows));
  }
};

Gathered gather_workspaces(std::vector<Workspace> workspaces, const ReadJob& job) {
  Gathered all;
  std::vector<AccessLog> logs;
  for (Workspace& workspace : workspaces) {
    all.tables.push_back(std::move(workspace.spans));
    all.call_rows.push_back(std::move(workspace.call_rows));
    logs.push_back(std::move(workspace.access_log));
  }
  if (job.ranks.count() > 1) send_to_first_rank(logs, job.ranks);
  try {
    all.tables.push_back(link_access_logs(logs, job.replica_attribute.has_value()));
  } catch (const Error& error) {
    fail("{}: {}", describe_paths(job.paths), error.what());
  }
  return all;
}

Traces assemble_at_once(const Gathered& all) {
  Assembler assembler(all.tables, Ranks::alone());
  all.add_to(assembler);
  return std::move(assembler).finish();
}

// In each round, every rank gets one part of every rank's spill.
Traces assemble_by_parts(std::vector<Workspace> workspaces, Spill& spill, const ReadJob& job) {
  const Ranks& ranks = job.ranks;
  parallel_parts(static_cast<int>(workspaces.size()),
                 [&](int thread) { spill.take(workspaces[thread].spans, workspaces[thread].call_rows); });
  std::vector<SpanTable> named = gather_workspaces(std::move(workspaces), job).tables;
  CallRows none;
  spill.take(named.back(), none);
  Assembler assembler(named, ranks);
  for (int first = 0; first < Spill::kParts; first += ranks.count()) {
    std::vector<std::string> parts;
    for (int part = first; part < first + ranks.count(); ++part)
      parts.push_back(part < Spill::kParts ? spill.part(part) : "");
    Gathered own{std::vector<SpanTable>(1), std::vector<CallRows>(1)};
    for (const std::string& part : ranks.exchange(std::move(parts)))
      Spill::restore(part, own.tables[0], own.call_rows[0]);
    own.add_to(assembler);
  }
  return std::move(assembler).finish();
}

}  // namespace

std::string describe_paths(std::span<const std::string> paths) {
  if (paths.size() <= 2) return fmt::format("{}", fmt::join(paths, " and "));
  return fmt::format("{} and {} more", paths[0], paths.size() - 1);
}

Traces read_traces(std::span<const std::string> paths, const ReadListener& listener,
                   const ColumnNames& columns, int64_t span_bytes, const Ranks& ranks) {
  require(!paths.empty(), kNoTraceFiles);
  const ReadJob job{paths, Content::kTraces, listener, columns, ranks};
  const int64_t thread_bytes = span_bytes / thread_count();
  Spill spill;
  std::vector<Workspace> workspaces = read_in_parallel(job, [&](Workspace& workspace) {
    if (workspace.spans.bytes() + workspace.call_rows.bytes() > thread_bytes)
      spill.take(workspace.spans, workspace.call_rows);
  });
  Traces traces = spill.empty() && ranks.count() == 1
                      ? assemble_at_once(gather_workspaces(std::move(workspaces), job))
                      : assemble_by_parts(std::move(workspaces), spill, job);
  if (traces.requests.empty()) {
    fail("{}: every trace was dropped ({})", describe_paths(paths), describe_counts(traces.dropped));
  }
  return traces;
}

std::vector<SpanTable> read_spans(std::span<const std::string> paths, std::string_view replica_attribute,
                                  const ReadListener& listener, const ColumnNames& columns) {
  require(!paths.empty(), kNoTraceFiles);
  const ReadJob job{paths, Content::kTraces, listener, columns, Ranks::alone(), nullptr, replica_attribute};
  auto [tables, call_rows] = gather_workspaces(read_in_parallel(job), job);
  const WholeTraces calls = whole_traces(call_rows);
  SpanTree tree;
  for (int64_t trace = 0; trace < calls.count; ++trace) {
    calls.link(trace, tree);
    for (int32_t index = 0; std::cmp_less(index, tree.index_count()); ++index)
      tables.back().add(calls.id_of(trace), tree.span(index));
  }
  return std::move(tables);
}

Metrics read_metrics(std::span<const std::string> paths, std::span<const std::string> services,
                     const ReadListener& listener, const ColumnNames& columns, const Ranks& ranks) {
  if (paths.empty()) return {};
  const TracedServices traced(services);
  std::vector<MetricTable> tables;
  for (Workspace& workspace : read_in_parallel({paths, Content::kMetrics, listener, columns, ranks, &traced}))
    tables.push_back(std::move(workspace.metrics));
  if (ranks.count() > 1) {
    for (const std::string& message : ranks.gather(as_bytes(std::exchange(tables, {}))))
      tables.append_range(ByteReader(message).next<std::vector<MetricTable>>() | std::views::as_rvalue);
  }
  Metrics metrics = fold_metrics(std::move(tables));
  if (metrics.empty()) {
    fail("{}: no series has both a reading and a label, such as service or pod, that names a service",
         describe_paths(paths));
  }
  return metrics;
}

}  // namespace tailgrad
