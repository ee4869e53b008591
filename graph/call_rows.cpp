#include "graph/call_rows.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "graph/buckets.h"

namespace tailgrad {
namespace {

using Row = CallRows::Row;

constexpr uint64_t kLostParent = 1;  // No call has this id.
constexpr uint64_t kFirstCallId = 2;

// Hashes an id, and then the ids of its callers. A sum over words lets each cost only what is cut off.
class CallPath {
 public:
  // It reads up to a word past the end of `id`.
  explicit CallPath(std::string_view id) : id_(id) { sum_ = terms_from(0); }

  uint64_t hash() const {
    static_assert(std::endian::native == std::endian::little);
    const size_t left = id_.size() % 8;
    const uint64_t tail = word_at(id_.size() - left) & ((uint64_t{1} << 8 * left) - 1);
    return scramble((sum_ + kGolden * id_.size()) ^ tail);
  }

  bool go_to_caller() {
    const size_t dot = id_.rfind('.');
    if (dot == std::string_view::npos) return false;
    sum_ -= terms_from(dot - dot % 8);
    id_ = id_.substr(0, dot);
    return true;
  }

 private:
  uint64_t word_at(size_t at) const {
    uint64_t word = 0;
    std::memcpy(&word, id_.data() + at, sizeof word);
    return word;
  }

  uint64_t terms_from(size_t at) const {
    uint64_t sum = 0;
    for (; at + 8 <= id_.size(); at += 8) sum += scramble(word_at(at) + kGolden * (at + 1));
    return sum;
  }

  std::string_view id_;
  uint64_t sum_;
};

class TraceLinker {
 public:
  explicit TraceLinker(std::shared_ptr<const RunsByTrace<Row>> runs) : runs_(std::move(runs)) {}

  WholeTraces::Linked operator()(int64_t trace, SpanTree& tree) {
    rows_.clear();
    runs_->for_each_run(trace, [&](const TraceRun<Row>& run) {
      for (const Row& row : run.items) {
        __builtin_prefetch(row.id_text);
        rows_.push_back(&row);
      }
    });
    group_by_id();
    spans_.clear();
    repeated_ = adopted_ = shared_ = 0;
    int64_t entries = 0;
    for (int32_t id = 0; id < ids_.size(); ++id) {
      const std::span<const int32_t> rows = rows_of_id_[id];
      const uint64_t parent = parent_of(id, rows);
      entries += parent < kFirstCallId ? 1 : 0;
      if (rows.size() == 1) {
        add_span(rows_[rows[0]]->call, rows_[rows[0]]->call, kFirstCallId + id, parent);
      } else {
        add_calls(rows, kFirstCallId + id, parent);
      }
    }
    // Beside other calls that have no caller, an entry such as 0.1 is only a part of the request.
    if (entries > 1) {
      for (Span& span : spans_) span.parent = std::max(span.parent, kLostParent);
    }
    tree.clear();
    tree.add(spans_);
    const char* const drop_reason = tree.link();
    tree.count_repairs(SpanTree::kRepeated, repeated_);
    tree.count_repairs(SpanTree::kOrphan, adopted_);
    tree.count_repairs(SpanTree::kSharedId, shared_);
    return {drop_reason};
  }

 private:
  using Call = CallRows::Call;

  void group_by_id() {
    ids_.clear(rows_.size());
    paths_.clear();
    id_of_row_.clear();
    for (const Row* row : rows_) {
      const auto [number, is_new] = ids_.add(paths_.emplace_back(row->rpc_id()).hash());
      if (!is_new) paths_.pop_back();
      id_of_row_.push_back(number);
    }
    rows_of_id_.fill(ids_.size(), rows_.size(), [&](size_t row) { return id_of_row_[row]; });
  }

  // The nearest caller that was recorded. A request enters at 0, or further down from an unknown caller.
  uint64_t parent_of(int32_t id, std::span<const int32_t> rows) {
    int64_t steps = 0;
    for (CallPath path = paths_[id]; path.go_to_caller(); ++steps) {
      if (const int32_t caller = ids_.find(path.hash()); caller != Numbering::kAbsent) {
        adopted_ += steps > 0 ? 1 : 0;
        return kFirstCallId + caller;
      }
    }
    const auto has_caller = [&](int32_t row) { return rows_[row]->call.caller_known; };
    return steps == 0 || std::ranges::none_of(rows, has_caller) ? kNoParent : kLostParent;
  }

  void add_span(const Call& timed, const Call& named, uint64_t id, uint64_t parent) {
    Span& span = spans_.emplace_back(id, parent, named.operation, timed.start_us);
    span.duration_us = std::max<int64_t>(timed.duration_us, 0);
    span.detached = named.queued;
    span.no_duration = timed.duration_us < 0;
  }

  // The rows of one id are one call for each callee that they name. The longest row is the caller's, and
  // gives the times. The longest call gets the children.
  void add_calls(std::span<const int32_t> rows, uint64_t id, uint64_t parent) {
    const auto order_of = [](const Call* call) {
      return std::tuple(-int64_t{call->duration_us}, call->start_us, call->operation,
                        bool{call->caller_known}, bool{call->queued});
    };
    calls_.clear();
    for (const int32_t row : rows) calls_.push_back(&rows_[row]->call);
    std::ranges::sort(calls_, {}, order_of);
    const auto repeats = std::ranges::unique(calls_, {}, order_of);
    repeated_ += std::ssize(repeats);
    calls_.erase(repeats.begin(), repeats.end());

    callees_.clear(calls_.size());
    for (const Call* call : calls_) {
      if (call->callee == 0 || !callees_.add(call->callee).is_new) continue;
      if (callees_.size() == 1) {
        add_span(*calls_[0], *call, id, parent);
      } else {
        add_span(*call, *call, kFirstCallId + ids_.size() + shared_++, parent);
      }
    }
    if (callees_.size() == 0) add_span(*calls_[0], *calls_[0], id, parent);
  }

  std::shared_ptr<const RunsByTrace<Row>> runs_;
  std::vector<const Row*> rows_;
  Numbering ids_;
  std::vector<CallPath> paths_;
  std::vector<int32_t> id_of_row_;
  Buckets rows_of_id_;
  std::vector<const Call*> calls_;
  Numbering callees_;
  std::vector<Span> spans_;
  int64_t repeated_ = 0;
  int64_t adopted_ = 0;
  int64_t shared_ = 0;
};

}  // namespace

WholeTraces whole_traces(std::span<const CallRows> parts) {
  const auto runs = std::make_shared<const RunsByTrace<Row>>(parts, &CallRows::rows);
  return {runs->trace_count(), [runs](int64_t trace) { return runs->trace_id(trace); }, TraceLinker(runs)};
}

}  // namespace tailgrad
