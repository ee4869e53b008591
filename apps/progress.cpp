#include "apps/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace tailgrad {
namespace {

using namespace std::chrono_literals;

constexpr int kBarWidth = 24;

// A line that wraps cannot be drawn over.
size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      enabled_(::isatty(STDERR_FILENO) == 1),
      next_draw_(std::chrono::steady_clock::now() + 200ms) {}

void ProgressBar::update(double share_done, std::string_view note) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;
  const double share = share_done > 0 ? std::min(share_done, 1.0) : 0;
  const std::string line =
      fmt::format("{} [{:<{}}] {:3.0f}% {}", label_, std::string(static_cast<size_t>(share * kBarWidth), '='),
                  kBarWidth, 100 * share, note);
  std::fputs(fmt::format("\r{}\033[K", line.substr(0, terminal_width() - 1)).c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::erase() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

}  // namespace tailgrad
