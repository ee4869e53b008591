#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "graph/traces.h"

namespace tailgrad::pert {

// A request as a model sees it. APIs that the model does not know are numbered after those that it does.
struct Observation {
  int32_t api = 0;
  int64_t start_us = 0;
  int64_t latency_us = 0;

  int64_t end_us() const { return start_us + latency_us; }
  double latency_ms() const { return static_cast<double>(latency_us) / 1000; }
  bool operator==(const Observation&) const = default;
};

// A request to predict. What happened in the last `gap_us` before it started is hidden.
struct Question : Observation {
  int64_t gap_us = 0;

  int64_t asked_us() const { return start_us - gap_us; }
};

std::vector<Question> questions_about(std::span<const Observation> requests, int64_t gap_us = 0);

// Requests from `begin` up to `end`, by start time.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// What happened, by start time, and what is asked about it, in any order.
class Timeline {
 public:
  Timeline(std::vector<Observation> history, std::vector<Question> questions);
  // Asks about each request as it starts.
  explicit Timeline(const std::vector<Observation>& history) : Timeline(history, questions_about(history)) {}

  std::span<const Observation> history() const { return history_; }
  std::span<const Question> questions() const { return questions_; }
  // The places of the questions, in the order in which they are asked.
  std::span<const int32_t> by_asking() const { return by_asking_; }
  int32_t api_count() const { return api_count_; }

  // Calls `asked` for each question in order of time, once `started` and `finished` have been told of all
  // that happened strictly before it, and then tells them of the rest. So what is computed here cannot look
  // ahead. Each gets a place in history() or questions().
  void replay(
      FunctionRef<void(int64_t, const Observation&)> finished,
      FunctionRef<void(int64_t, const Question&)> asked,
      FunctionRef<void(int64_t, const Observation&)> started = [](int64_t, const Observation&) {}) const;

 private:
  std::vector<Observation> history_;
  std::vector<Question> questions_;
  std::vector<int32_t> by_end_, by_asking_;
  int32_t api_count_ = 0;
};

// The last few values of a stream, kept sorted, for each of several meanings of "few".
class RecentValues {
 public:
  struct Window {
    size_t size = 0;  // When full.
    std::vector<float> sorted;

    // Interpolates as NumPy does. The window must not be empty.
    double quantile(double level) const;
  };

  explicit RecentValues(std::span<const int> sizes);

  void add(double value);
  bool empty() const { return stream_.empty(); }
  const std::vector<Window>& windows() const { return windows_; }

 private:
  std::vector<float> stream_;
  std::vector<Window> windows_;
};

}  // namespace tailgrad::pert
