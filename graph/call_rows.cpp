#include "graph/call_rows.h"

#include <algorithm>
#include <tuple>

#include "base/threads.h"
#include "graph/buckets.h"

namespace tailgrad {
namespace {

using Row = CallRows::Row;
using Rows = std::span<const Row* const>;

constexpr int64_t kTracesToLinkPerThread = 256;
constexpr uint64_t kLostParent = 1;  // No call has this id.

bool is_inside(std::string_view id, std::string_view outer) {
  return id.size() > outer.size() && id[outer.size()] == '.' && id.starts_with(outer);
}

// Puts callers before their calls and, of one id's rows, the longest first.
auto order_of(const Row* row) {
  return std::tuple(std::string_view(row->rpc_id), -row->duration_us, row->start_us, row->operation,
                    row->caller_known, row->queued);
}

class TraceLinker {
 public:
  void link(const std::string& trace_id, std::vector<const Row*>& rows, SpanTable& table) {
    std::ranges::sort(rows, {}, order_of);
    const auto repeats = std::ranges::unique(rows, {}, order_of);
    const int64_t repeated = std::ssize(repeats);
    rows.erase(repeats.begin(), repeats.end());
    spans_.clear();
    callers_.clear();
    adopted_ = 0;
    shared_ = 0;
    for (auto first = rows.begin(); first != rows.end();) {
      const auto last =
          std::find_if(first, rows.end(), [&](const Row* row) { return row->rpc_id != (*first)->rpc_id; });
      add_calls({first, last});
      first = last;
    }
    // Beside other calls that have no caller, an entry such as 0.1 is only a part of the request.
    const bool has_lost = std::ranges::contains(spans_, kLostParent, &Span::parent);
    for (Span& span : spans_) {
      if (has_lost && span.parent == kNoParent) span.parent = kLostParent;
      table.add(trace_id, span);
    }
    if (std::ranges::count(spans_, kNoParent, &Span::parent) != 1) return;
    table.note_repairs("repeated_span", repeated);
    table.note_repairs("missing_parent", adopted_);
    table.note_repairs("shared_span_id", shared_);
  }

 private:
  // The nearest caller that was recorded. A request enters at 0, or further down from an unknown caller.
  uint64_t parent_of(Rows rows) {
    const std::string_view id = rows[0]->rpc_id;
    while (!callers_.empty() && !is_inside(id, callers_.back())) callers_.pop_back();
    const size_t dot = id.rfind('.');
    if (callers_.empty()) {
      const bool enters = dot == std::string_view::npos || std::ranges::none_of(rows, &Row::caller_known);
      return enters && spans_.empty() ? kNoParent : kLostParent;
    }
    if (dot != callers_.back().size()) ++adopted_;
    return hash_text(callers_.back());
  }

  // The rows of one id are one call for each callee that they name. The longest row is the caller's, and
  // gives the times. The longest call gets the children.
  void add_calls(Rows rows) {
    const uint64_t parent = parent_of(rows);
    const uint64_t id = hash_text(rows[0]->rpc_id);
    callers_.emplace_back(rows[0]->rpc_id);
    const auto add = [&](const Row& timed, const Row& named, uint64_t span) {
      spans_.push_back({span, parent, named.operation, timed.start_us,
                        std::max<int64_t>(timed.duration_us, 0), named.queued, false, false,
                        timed.duration_us < 0});
    };
    callees_.clear(rows.size());
    for (const Row* row : rows) {
      if (row->callee == 0 || !callees_.add(row->callee).is_new) continue;
      const bool is_first = callees_.size() == 1;
      add(is_first ? *rows[0] : *row, *row, is_first ? id : mix_keys(id, row->callee));
      shared_ += is_first ? 0 : 1;
    }
    if (callees_.size() == 0) add(*rows[0], *rows[0], id);
  }

  std::vector<Span> spans_;
  std::vector<std::string_view> callers_;  // The ids on the way down to the current one.
  Numbering callees_;
  int64_t adopted_ = 0;
  int64_t shared_ = 0;
};

}  // namespace

void link_call_rows(std::span<const CallRows> parts, std::vector<SpanTable>& tables) {
  Numbering traces;
  std::vector<const std::string*> trace_ids;
  std::vector<const Row*> rows;
  std::vector<int32_t> trace_of_row;
  for (const CallRows& part : parts) {
    std::vector<int32_t> numbers;
    for (const std::string& id : part.trace_ids) {
      const auto [number, is_new] = traces.add(hash_text(id));
      if (is_new) trace_ids.push_back(&id);
      numbers.push_back(number);
    }
    for (const Row& row : part.rows) {
      rows.push_back(&row);
      trace_of_row.push_back(numbers[row.trace]);
    }
  }
  if (rows.empty()) return;
  Buckets rows_of_trace;
  rows_of_trace.fill(traces.size(), rows.size(), [&](size_t row) { return trace_of_row[row]; });

  const int shares = part_count(traces.size(), kTracesToLinkPerThread);
  const size_t first_table = tables.size();
  tables.resize(first_table + shares);
  parallel_parts(shares, [&](int share) {
    TraceLinker linker;
    std::vector<const Row*> own;
    for (int32_t trace = share; trace < traces.size(); trace += shares) {
      own.clear();
      for (const int32_t row : rows_of_trace[trace]) own.push_back(rows[row]);
      linker.link(*trace_ids[trace], own, tables[first_table + share]);
    }
  });
}

}  // namespace tailgrad
