#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/blocks.h"
#include "graph/buckets.h"
#include "graph/numbering.h"

namespace tailgrad {

// Of a span's id or a trace's. Exporters disagree on leading zeros, so they do not count.
[[gnu::always_inline]] inline uint64_t span_id(std::string_view text) {
  while (text.size() > 1 && text.front() == '0') text.remove_prefix(1);
  return text.empty() ? 0 : hash_text(text);
}

// Items of one trace that were read one after another.
template <class Item>
struct TraceRun {
  std::string_view trace_id;
  std::span<const Item> items;
  double probability = 0;  // With which the trace was sampled, if these items say.
};

// One thread's spans or rows, in the order in which it read them.
template <class Item>
class TraceRuns {
 public:
  using Run = TraceRun<Item>;

  void add(std::string_view trace_id, const Item& item) {
    if (last_ == nullptr || last_->trace_id != trace_id || !items_.extend(last_->items, item))
      return add(trace_id, {&item, 1});
    ++size_;
  }

  void add(std::string_view trace_id, std::span<const Item> items) {
    const Run run{std::string_view(trace_ids_.add(trace_id)), items_.add(items)};
    last_ = runs_.add({&run, 1}).data();
    index_.push_back({span_id(trace_id), last_});
    size_ += std::ssize(items);
    id_bytes_ += std::ssize(trace_id);
  }

  // Of the trace that was added to last.
  void note_sampling(double probability) { last_->probability = std::max(last_->probability, probability); }

  struct Keyed {
    uint64_t key;
    const Run* run;
  };
  const std::vector<Keyed>& runs() const { return index_; }
  int64_t size() const { return size_; }

  // About what they take in memory, with room for the index to grow and to be joined.
  int64_t bytes() const {
    return size_ * int64_t{sizeof(Item)} + std::ssize(index_) * int64_t{sizeof(Run) + 6 * sizeof(Keyed)} +
           id_bytes_;
  }

 private:
  Blocks<Item> items_;
  Blocks<char> trace_ids_;
  Blocks<Run> runs_;
  std::vector<Keyed> index_;
  Run* last_ = nullptr;
  int64_t size_ = 0;
  int64_t id_bytes_ = 0;
};

// The runs of all threads, trace by trace.
template <class Item>
class RunsByTrace {
 public:
  using Run = TraceRun<Item>;

  // `runs_of` gives a part's TraceRuns.
  template <class Part, class RunsOf>
  RunsByTrace(std::span<const Part> parts, const RunsOf& runs_of) {
    size_t count = 0;
    for (const Part& part : parts) count += std::invoke(runs_of, part).runs().size();
    Numbering traces;
    traces.clear(count / 2);
    std::vector<int32_t> trace_of_run;
    reserve_on_huge_pages(trace_of_run, count);
    reserve_on_huge_pages(runs_, count);
    for (const Part& part : parts) {
      const auto& keyed = std::invoke(runs_of, part).runs();
      for (size_t at = 0; at < keyed.size(); ++at) {
        traces.fetch(keyed[std::min(at + 2 * kAhead, keyed.size() - 1)].key);
        trace_of_run.push_back(traces.add(keyed[at].key).number);
        runs_.push_back(keyed[at].run);
      }
    }
    runs_of_trace_.fill(traces.size(), count, [&](size_t run) { return trace_of_run[run]; });
  }

  int64_t trace_count() const { return std::ssize(runs_of_trace_.offsets) - 1; }

  // Asks for later traces' runs as it goes, since in a file by time they lie far apart.
  template <class Visit>
  void for_each_run(int64_t trace, const Visit& visit) const {
    const std::vector<int32_t>& order = runs_of_trace_.items;
    const auto place = [&](size_t at) { return &runs_[order[std::min(at, order.size() - 1)]]; };
    for (int32_t at = runs_of_trace_.offsets[trace]; at < runs_of_trace_.offsets[trace + 1]; ++at) {
      __builtin_prefetch(static_cast<const void*>(place(at + 3 * kAhead)));
      __builtin_prefetch(*place(at + 2 * kAhead));
      __builtin_prefetch((*place(at + kAhead))->items.data());
      visit(**place(at));
    }
  }

  // Spellings of one id differ only in leading zeros. The longest stands for all.
  std::string_view trace_id(int64_t trace) const {
    const auto length = [&](int32_t run) { return runs_[run]->trace_id.size(); };
    return runs_[std::ranges::max(runs_of_trace_[trace], {}, length)]->trace_id;
  }

 private:
  static constexpr size_t kAhead = 8;

  std::vector<const Run*> runs_;
  Buckets runs_of_trace_;
};

}  // namespace tailgrad
