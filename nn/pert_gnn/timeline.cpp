#include "nn/pert_gnn/timeline.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tailgrad::pert {

Timeline::Timeline(std::span<const Observation> earlier, std::span<const Observation> requests)
    : all_(earlier.begin(), earlier.end()),
      by_end_(earlier.size() + requests.size()),
      earlier_(std::ssize(earlier)) {
  all_.append_range(requests);
  for (const Observation& one : all_) api_count_ = std::max(api_count_, one.api + 1);
  std::iota(by_end_.begin(), by_end_.end(), 0);
  std::ranges::stable_sort(by_end_, {}, [&](int32_t place) { return all_[place].end_us(); });
}

void Timeline::replay(FunctionRef<void(int64_t, const Observation&)> finished,
                      FunctionRef<void(int64_t, const Observation&)> started) const {
  auto next = by_end_.begin();
  for (int64_t place = earlier_; place < std::ssize(all_); ++place) {
    for (; next != by_end_.end() && all_[*next].end_us() < all_[place].start_us; ++next) {
      finished(*next - earlier_, all_[*next]);
    }
    started(place - earlier_, all_[place]);
  }
  for (; next != by_end_.end(); ++next) finished(*next - earlier_, all_[*next]);
}

double RecentValues::Window::quantile(double level) const {
  const double position = level * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const double low = sorted[below];
  const double high = sorted[std::min(below + 1, sorted.size() - 1)];
  return low + (high - low) * (position - static_cast<double>(below));
}

RecentValues::RecentValues(std::span<const int> sizes) {
  for (const int size : sizes) windows_.push_back({.size = static_cast<size_t>(size)});
}

void RecentValues::add(int64_t time_us, double value) {
  const float added = stream_.emplace_back(time_us, static_cast<float>(value)).second;
  for (auto& [size, sorted, oldest_us] : windows_) {
    if (sorted.size() == size) {
      sorted.erase(std::ranges::lower_bound(sorted, stream_[stream_.size() - 1 - size].second));
    }
    sorted.insert(std::ranges::upper_bound(sorted, added), added);
    oldest_us = stream_[stream_.size() - sorted.size()].first;
  }
}

}  // namespace tailgrad::pert
