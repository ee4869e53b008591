#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/traces.h"

namespace tailgrad {

// Latencies in the order in which they became known. Every query sees only requests that had finished
// strictly before its time, so a request never sees itself.
class History {
 public:
  struct Finished {
    int64_t end_us;
    int64_t latency_us;
  };

  // The statistics of section 5.1. All are zero where the count is.
  struct Window {
    int64_t count = 0;
    double mean_ms = 0;
    double min_ms = 0;
    double max_ms = 0;
    double deviation_ms = 0;
  };

  // In any order.
  explicit History(std::vector<Finished> requests = {});

  // Oldest first.
  std::span<const Finished> all() const { return requests_; }
  std::span<const Finished> finished_before(int64_t time_us) const;

  // Fills `windows`, oldest first, with back-to-back windows of `width_us` of which the last ends at
  // `time_us`. Each costs O(log n), and its bits do not depend on the requests outside it.
  void windows_before(int64_t time_us, int64_t width_us, std::span<Window> windows) const;

 private:
  struct Summary {
    int64_t min = INT64_MAX;
    int64_t max = INT64_MIN;
    __int128 sum = 0;
    unsigned __int128 squares = 0;

    void add(const Summary& other);
  };

  Window window_of(size_t begin, size_t end) const;

  std::vector<Finished> requests_;
  std::vector<Summary> tree_;  // A segment tree: node i sums up nodes 2i and 2i + 1, and leaves come last.
};

// The history of all these requests, and of each API's.
History history_of(std::span<const Request> requests);
std::vector<History> histories_by_api(std::span<const Request> requests, size_t api_count);

// Interpolates linearly between the two nearest values, as NumPy does. Reorders `values`, which is not empty.
double quantile(std::span<double> values, double level);

}  // namespace tailgrad
