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

// Requests from `begin` up to `end`, by start time.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// The requests to predict, by start time, after some earlier ones that serve only as history.
class Timeline {
 public:
  Timeline(std::span<const Observation> earlier, std::span<const Observation> requests);

  std::span<const Observation> all() const { return all_; }
  std::span<const Observation> requests() const { return std::span(all_).subspan(earlier_); }
  int32_t api_count() const { return api_count_; }

  // Calls `started` for each request in turn, once `finished` has been told of everything that ended strictly
  // before it, and then tells it of the rest. So what is computed here cannot look ahead. Both get places in
  // requests(), which are negative for the earlier ones.
  void replay(FunctionRef<void(int64_t, const Observation&)> finished,
              FunctionRef<void(int64_t, const Observation&)> started) const;

 private:
  std::vector<Observation> all_;
  std::vector<int32_t> by_end_;
  int64_t earlier_;
  int32_t api_count_ = 0;
};

// The last few values of a stream, kept sorted, for each of several meanings of "few".
class RecentValues {
 public:
  struct Window {
    size_t size = 0;            // When full.
    std::vector<float> sorted;  // The rest is meaningless while this is empty.
    int64_t oldest_us = 0;

    // Interpolates as NumPy does.
    double quantile(double level) const;
  };

  explicit RecentValues(std::span<const int> sizes);

  void add(int64_t time_us, double value);
  bool empty() const { return stream_.empty(); }
  int64_t newest_us() const { return stream_.back().first; }
  const std::vector<Window>& windows() const { return windows_; }

 private:
  std::vector<std::pair<int64_t, float>> stream_;
  std::vector<Window> windows_;
};

}  // namespace tailgrad::pert
