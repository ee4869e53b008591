#include "nn/pert_gnn/timeline.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tailgrad::pert {
namespace {

template <class Item>
std::vector<int32_t> places_by(const std::vector<Item>& items, int64_t (Item::*time)() const) {
  std::vector<int32_t> places(items.size());
  std::ranges::iota(places, 0);
  const auto time_of = [&](int32_t place) { return (items[place].*time)(); };
  if (!std::ranges::is_sorted(places, {}, time_of)) std::ranges::stable_sort(places, {}, time_of);
  return places;
}

}  // namespace

std::vector<Question> questions_about(std::span<const Observation> requests, int64_t gap_us) {
  std::vector<Question> questions;
  for (const Observation& request : requests) questions.push_back({request, gap_us});
  return questions;
}

Timeline::Timeline(std::vector<Observation> history, std::vector<Question> questions)
    : history_(std::move(history)),
      questions_(std::move(questions)),
      by_end_(places_by(history_, &Observation::end_us)),
      by_asking_(places_by(questions_, &Question::asked_us)) {
  for (const Observation& one : history_) api_count_ = std::max(api_count_, one.api + 1);
  for (const Question& one : questions_) api_count_ = std::max(api_count_, one.api + 1);
}

void Timeline::replay(FunctionRef<void(int64_t, const Observation&)> finished,
                      FunctionRef<void(int64_t, const Question&)> asked,
                      FunctionRef<void(int64_t, const Observation&)> started) const {
  int64_t starting = 0;
  auto ending = by_end_.begin();
  const auto tell_before = [&](int64_t time_us) {
    for (; starting < std::ssize(history_) && history_[starting].start_us < time_us; ++starting) {
      started(starting, history_[starting]);
    }
    for (; ending != by_end_.end() && history_[*ending].end_us() < time_us; ++ending) {
      finished(*ending, history_[*ending]);
    }
  };
  for (const int32_t place : by_asking_) {
    tell_before(questions_[place].asked_us());
    asked(place, questions_[place]);
  }
  tell_before(INT64_MAX);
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

void RecentValues::add(double value) {
  const float added = stream_.emplace_back(static_cast<float>(value));
  for (auto& [size, sorted] : windows_) {
    if (sorted.size() == size) {
      sorted.erase(std::ranges::lower_bound(sorted, stream_[stream_.size() - 1 - size]));
    }
    sorted.insert(std::ranges::upper_bound(sorted, added), added);
  }
}

}  // namespace tailgrad::pert
