#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace tailgrad {

// A bar on standard error that is erased when it goes. It shows only on a terminal, and only for slow work.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  bool enabled() const { return enabled_; }

  // Cheap enough to call at every step.
  void update(double share_done, std::string_view note = {});

  // Call before printing anything else. The next update draws the bar again.
  void erase();

 private:
  std::string label_;
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace tailgrad
