#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/numbering.h"
#include "graph/origin.h"

namespace tailgrad {

// The latest time and longest duration that a reader accepts: the year 2255. Sums of two cannot overflow.
inline constexpr int64_t kMaxTimeUs = int64_t{1} << 53;

inline constexpr uint64_t kNoParent = 0;
inline constexpr std::string_view kUnknownService = "unknown_service";  // As in OpenTelemetry.

// Exporters disagree on leading zeros, so they do not count.
inline uint64_t span_id(std::string_view text) {
  while (text.size() > 1 && text.front() == '0') text.remove_prefix(1);
  return text.empty() ? kNoParent : hash_text(text);
}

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
class SpanTable {
 public:
  struct OperationName {
    uint64_t key;
    std::string service;
    std::string name;
    Origin origin;
  };

  // Spans of one trace that were added one after another.
  struct Run {
    std::string trace_id;
    std::span<const Span> spans;
    double probability = 0;  // With which the trace was sampled, if these spans say.
  };

  SpanTable() = default;
  SpanTable(SpanTable&&) = default;  // A copy's runs would point into the original.
  SpanTable& operator=(SpanTable&&) = default;

  // The key that stands for this pair of names in every table. Ids in a path do not count.
  uint64_t operation(std::string_view service, std::string_view name) {
    const auto [number, is_new] = spellings_.add(hash_text(name, hash_text(service)));
    return is_new ? add_operation(service, name, {}, 0) : key_of_spelling_[number];
  }

  // Origins are few, so they are told apart here and spans stay small.
  uint64_t operation(std::string_view service, std::string_view name, const Origin& origin) {
    const uint64_t seed = origin.hash();
    const auto [number, is_new] = spellings_.add(hash_text(name, hash_text(service, seed)));
    return is_new ? add_operation(service, name, origin, seed) : key_of_spelling_[number];
  }

  void add(std::string_view trace_id, const Span& span) {
    const bool full = blocks_.empty() || blocks_.back().size() == blocks_.back().capacity();
    if (full) add_block();
    const Span* added = &blocks_.back().emplace_back(span);
    if (full || runs_.back().trace_id != trace_id) {
      runs_.push_back({std::string(trace_id), {added, 1}});
    } else {
      runs_.back().spans = {runs_.back().spans.data(), added + 1};
    }
    ++size_;
  }

  // Of the trace whose span was added last.
  void note_sampling(double probability) {
    runs_.back().probability = std::max(runs_.back().probability, probability);
  }

  // For a reader that repairs a trace itself.
  void note_repairs(const char* reason, int64_t count) {
    if (count > 0) repaired_[reason] += count;
  }

  // The names and the repairs stay.
  void forget_spans() {
    blocks_.clear();
    runs_.clear();
    size_ = 0;
  }

  // About what the spans take in memory. A run's place in a growing list and its id cost as much as two runs
  // more.
  int64_t bytes() const {
    return size_ * int64_t{sizeof(Span)} + std::ssize(runs_) * 3 * int64_t{sizeof(Run)};
  }

  const std::map<std::string, int64_t>& repaired() const { return repaired_; }
  const std::vector<OperationName>& operations() const { return operations_; }
  const std::vector<Run>& runs() const { return runs_; }
  int64_t size() const { return size_; }

 private:
  void add_block();
  uint64_t add_operation(std::string_view service, std::string_view name, const Origin& origin,
                         uint64_t seed);

  std::vector<std::vector<Span>> blocks_;  // Never reallocated, so growth copies nothing.
  std::vector<Run> runs_;
  Numbering spellings_;
  std::vector<uint64_t> key_of_spelling_;
  Numbering known_;
  std::map<std::string, int64_t> repaired_;
  std::vector<OperationName> operations_;
  int64_t size_ = 0;
};

}  // namespace tailgrad
