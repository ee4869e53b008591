#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <queue>
#include <vector>

namespace tailgrad {

// Processor sharing: n jobs on k cores each run at min(1, k / n) of a core. All jobs gain work at the same
// rate, so one running total of it gives each job's finish, and an event costs O(log n). Times are in
// seconds.
class SharedCores {
 public:
  explicit SharedCores(double cores) : cores_(cores) {}

  // Call before anything else, whenever time has moved.
  void advance(double now) {
    busy_ += std::min(cores_, demand()) * (now - now_);
    work_per_job_ += speed() * (now - now_);
    now_ = now;
  }

  void add(int32_t job, double work) { jobs_.emplace(work_per_job_ + work, job); }

  // If nothing changes before then. Infinite with no jobs.
  double next_finish() const {
    return jobs_.empty() ? HUGE_VAL : now_ + std::max(jobs_.top().first - work_per_job_, 0.0) / speed();
  }

  int32_t take_finished() {
    const int32_t job = jobs_.top().second;
    jobs_.pop();
    return job;
  }

  size_t job_count() const { return jobs_.size(); }
  double busy_core_seconds() const { return busy_; }

 private:
  using Job = std::pair<double, int32_t>;  // The total at which it is done.

  double demand() const { return static_cast<double>(jobs_.size()); }
  double speed() const { return cores_ / std::max(cores_, demand()); }

  double cores_;
  double now_ = 0;
  double work_per_job_ = 0;
  double busy_ = 0;
  std::priority_queue<Job, std::vector<Job>, std::greater<>> jobs_;
};

}  // namespace tailgrad
