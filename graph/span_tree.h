#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/buckets.h"
#include "graph/numbering.h"
#include "graph/span_table.h"

namespace tailgrad {

inline constexpr size_t kMaxSpansPerTrace = 1'000'000;

// Joins the spans of one trace into a tree, and repairs what can be repaired. Reused from trace to trace.
class SpanTree {
 public:
  enum Repair : uint8_t {
    kRepeated,
    kSharedId,
    kOrphan,
    kInCycle,
    kNegativeDuration,
    kNoStart,
    kNoDuration,
    kRepairCount
  };
  static constexpr std::array<const char*, kRepairCount> kRepairNames = {
      "repeated_span",     "shared_span_id", "missing_parent", "span_in_cycle",
      "negative_duration", "no_start_time",  "no_duration"};

  void clear() { spans_.clear(); }
  void add(std::span<const Span> spans) { spans_.append_range(spans); }

  // Returns why the trace must be dropped, or null. The rest of the class is for a trace that is kept.
  const char* link();

  // For one that its reader made beforehand.
  void count_repairs(Repair kind, int64_t count) { repairs_[kind] += count; }

  size_t index_count() const { return spans_.size(); }
  const Span& span(int32_t index) const { return spans_[index]; }
  std::span<const int32_t> children(int32_t index) const { return children_[index]; }
  // The kept spans: the root first, and every parent before its children.
  const std::vector<int32_t>& top_down() const { return top_down_; }
  const std::array<int64_t, kRepairCount>& repairs() const { return repairs_; }

 private:
  void index_ids();
  void join_halves();
  bool try_index_unique_ids();
  void find_parents();

  std::vector<Span> spans_;
  Numbering ids_;
  std::vector<int32_t> span_with_id_;
  std::vector<int32_t> parents_;
  std::vector<int32_t> roots_;
  std::vector<int32_t> orphans_;
  Buckets children_;
  std::vector<int32_t> top_down_;
  std::array<int64_t, kRepairCount> repairs_{};
};

}  // namespace tailgrad
