#include "graph/history.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tailgrad {

void History::Summary::add(const Summary& other) {
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  sum += other.sum;
  squares += other.squares;
}

History::History(std::vector<Finished> requests)
    : requests_(std::move(requests)), tree_(2 * requests_.size()) {
  std::ranges::sort(requests_, {}, [](const Finished& one) { return std::pair(one.end_us, one.latency_us); });
  const size_t count = requests_.size();
  for (size_t leaf = 0; leaf < count; ++leaf) {
    const int64_t latency = requests_[leaf].latency_us;
    tree_[count + leaf] = {latency, latency, latency, static_cast<unsigned __int128>(latency) * latency};
  }
  for (size_t node = count; node-- > 1;) {
    tree_[node] = tree_[2 * node];
    tree_[node].add(tree_[2 * node + 1]);
  }
}

std::span<const History::Finished> History::finished_before(int64_t time_us) const {
  return {requests_.begin(), std::ranges::lower_bound(requests_, time_us, {}, &Finished::end_us)};
}

History::Window History::window_of(size_t begin, size_t end) const {
  if (begin == end) return {};
  Summary total;
  for (size_t low = begin + requests_.size(), high = end + requests_.size(); low < high;
       low /= 2, high /= 2) {
    if (low % 2 == 1) total.add(tree_[low++]);
    if (high % 2 == 1) total.add(tree_[--high]);
  }
  const auto count = static_cast<double>(end - begin);
  const double mean = static_cast<double>(total.sum) / count;
  const double variance = std::max(static_cast<double>(total.squares) / count - mean * mean, 0.0);
  return {static_cast<int64_t>(end - begin), mean / 1000, static_cast<double>(total.min) / 1000,
          static_cast<double>(total.max) / 1000, std::sqrt(variance) / 1000};
}

void History::windows_before(int64_t time_us, int64_t width_us, std::span<Window> windows) const {
  require(width_us > 0, "a history window must have a positive width");
  size_t end = finished_before(time_us).size();
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    time_us -= width_us;
    const size_t begin = finished_before(time_us).size();
    *window = window_of(begin, end);
    end = begin;
  }
}

History history_of(std::span<const Request> requests) {
  std::vector<History::Finished> finished;
  for (const Request& request : requests) finished.push_back({request.end_us(), request.latency_us});
  return History(std::move(finished));
}

std::vector<History> histories_by_api(std::span<const Request> requests, size_t api_count) {
  std::vector<std::vector<History::Finished>> finished(api_count);
  for (const Request& request : requests) {
    finished.at(request.api).push_back({request.end_us(), request.latency_us});
  }
  return {std::make_move_iterator(finished.begin()), std::make_move_iterator(finished.end())};
}

double quantile(std::span<double> values, double level) {
  require(!values.empty() && level >= 0 && level <= 1, "no {} quantile of {} values", level, values.size());
  const double position = level * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<ptrdiff_t>(position);
  std::ranges::nth_element(values, below);
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), position - std::floor(position));
}

}  // namespace tailgrad
