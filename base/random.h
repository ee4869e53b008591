#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

namespace tailgrad {

inline constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio

// SplitMix64's finaliser.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// One key from several, such as seed, step and group. Order matters.
template <class... Parts>
constexpr uint64_t mix_keys(uint64_t key, Parts... parts) {
  ((key = scramble(scramble(key + kGolden) + static_cast<uint64_t>(parts))), ...);
  return key;
}

// A stream of draws that depends only on its key. The standard distributions differ between libraries.
class Random {
 public:
  explicit Random(uint64_t key) : key_(key) {}

  uint64_t bits() { return mix_keys(key_, draws_++); }
  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  // In [0, count).
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }
  double exponential(double mean) { return -mean * std::log1p(-uniform()); }
  double normal() {
    const double radius = std::sqrt(exponential(2));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class Items>
  void shuffle(Items& items) {
    for (auto left = static_cast<int64_t>(items.size()); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  uint64_t key_;
  uint64_t draws_ = 0;
};

}  // namespace tailgrad
