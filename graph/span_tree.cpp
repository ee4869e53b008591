#include "graph/span_tree.h"

#include <algorithm>
#include <tuple>

namespace tailgrad {

bool SpanTree::try_index_unique_ids() {
  ids_.clear(spans_.size());
  span_with_id_.clear();
  for (int32_t index = 0; index < std::ssize(spans_); ++index) {
    if (const auto [number, is_new] = ids_.add(spans_[index].id); is_new) {
      span_with_id_.push_back(index);
    } else {
      span_with_id_[number] = index;
    }
  }
  return span_with_id_.size() == spans_.size();
}

// Exact repeats go, and so does an early report of a span that ended later. Different spans with one id all
// stay, and the innermost gets the children.
void SpanTree::index_ids() {
  repairs_[kNoStart] =
      static_cast<int64_t>(std::erase_if(spans_, [](const Span& span) { return span.no_start; }));
  if (try_index_unique_ids()) return;
  std::ranges::sort(spans_, {}, [](const Span& span) {
    return std::tuple(span.id, span.start_us, span.operation, span.no_duration, -span.end_us(), span.parent,
                      span.detached, !span.is_server);
  });
  const auto repeats = std::ranges::unique(spans_, [](const Span& first, const Span& again) {
    return first.id == again.id && first.start_us == again.start_us && first.operation == again.operation &&
           (again.no_duration || (first.duration_us == again.duration_us && first.parent == again.parent &&
                                  first.detached == again.detached));
  });
  repairs_[kRepeated] = std::ssize(repeats);
  spans_.erase(repeats.begin(), repeats.end());
  std::ranges::stable_sort(spans_, {}, [](const Span& span) {
    return std::tuple(span.id, span.is_server, span.start_us, -span.end_us());
  });
  join_halves();
  try_index_unique_ids();
  repairs_[kSharedId] = std::ssize(spans_) - ids_.size();
}

// In Zipkin a call's client and server may share an id. The client gets a new one, and is the server's
// parent.
void SpanTree::join_halves() {
  for (size_t index = 0; index + 1 < spans_.size(); ++index) {
    Span& client = spans_[index];
    const uint64_t id = client.id;
    if (client.is_server || spans_[index + 1].id != id || !spans_[index + 1].is_server) continue;
    client.id = scramble(id);
    for (; index + 1 < spans_.size() && spans_[index + 1].id == id; ++index)
      spans_[index + 1].parent = client.id;
  }
}

void SpanTree::find_parents() {
  parents_.assign(spans_.size(), -1);
  roots_.clear();
  orphans_.clear();
  for (int32_t index = 0; index < std::ssize(spans_); ++index) {
    const Span& span = spans_[index];
    if (span.parent == kNoParent) {
      roots_.push_back(index);
    } else if (const int32_t id = ids_.find(span.parent);
               id == Numbering::kAbsent || span.parent == span.id) {
      orphans_.push_back(index);
    } else {
      parents_[index] = span_with_id_[id];
    }
  }
  if (!roots_.empty()) return;
  // Some exporters mark the root with a parent of zero, or make it its own parent.
  const auto marked = std::ranges::partition(orphans_, [&](int32_t index) {
    return spans_[index].parent != span_id("0") && spans_[index].parent != spans_[index].id;
  });
  roots_.assign(marked.begin(), marked.end());
  orphans_.erase(marked.begin(), marked.end());
}

const char* SpanTree::link() {
  repairs_ = {};
  index_ids();
  if (spans_.size() > kMaxSpansPerTrace) return "too_many_spans";
  find_parents();
  if (roots_.empty()) return orphans_.empty() && !spans_.empty() ? "cycle" : "no_root";
  if (roots_.size() > 1) return "several_roots";
  const int32_t root = roots_[0];
  if (spans_[root].duration_us < 0) return "negative_latency";
  if (spans_[root].no_duration) return "unfinished_root";

  for (const int32_t orphan : orphans_) parents_[orphan] = root;
  repairs_[kOrphan] = std::ssize(orphans_);
  children_.fill(spans_.size(), spans_.size(), [&](size_t index) { return parents_[index]; });
  top_down_.assign(1, root);
  for (size_t next = 0; next < top_down_.size(); ++next) {
    for (const int32_t child : children_[top_down_[next]]) {
      top_down_.push_back(child);
      repairs_[kNoDuration] += spans_[child].no_duration ? 1 : 0;
      if (spans_[child].duration_us >= 0) continue;
      spans_[child].duration_us = 0;
      ++repairs_[kNegativeDuration];
    }
  }
  repairs_[kInCycle] = std::ssize(spans_) - std::ssize(top_down_);
  return nullptr;
}

}  // namespace tailgrad
