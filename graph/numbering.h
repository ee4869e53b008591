#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/pages.h"
#include "base/random.h"

namespace tailgrad {

// Ids, names and call trees are told apart by 64-bit hashes, which depend on their text alone.
[[gnu::always_inline]] inline uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  const auto load = [&]<class Word>(Word word, size_t at) {
    std::memcpy(&word, text.data() + at, sizeof word);
    return uint64_t{word};
  };
  const size_t size = text.size();
  uint64_t hash = seed + kGolden * (size + 1);
  uint64_t last = 0;
  if (size >= 8) {
    // No term waits for another, so the processor works on several at once.
    for (size_t at = 0; at + 8 < size; at += 8) hash += scramble(load(uint64_t{}, at) + kGolden * (at + 1));
    last = load(uint64_t{}, size - 8);
  } else if (size >= 4) {
    last = load(uint32_t{}, 0) << 32 | load(uint32_t{}, size - 4);
  } else if (size > 0) {
    last = load(uint8_t{}, 0) << 16 | load(uint8_t{}, size / 2) << 8 | load(uint8_t{}, size - 1);
  }
  return scramble(hash ^ last);
}

// Numbers hashes 0, 1, 2... in the order in which they first appear.
class Numbering {
 public:
  static constexpr int32_t kAbsent = -1;

  struct Entry {
    int32_t number;
    bool is_new;
  };

  Numbering() { clear(0); }

  [[gnu::always_inline]] Entry add(uint64_t hash) {
    Slot& slot = slots_[position(hash)];
    if (slot.number != kAbsent) return {slot.number, false};
    slot = {hash, size_++};
    if (2 * static_cast<size_t>(size_) > slots_.size()) grow();
    return {size_ - 1, true};
  }

  int32_t find(uint64_t hash) const { return slots_[position(hash)].number; }
  // For a hash that will soon be added or found.
  void fetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }
  int32_t size() const { return size_; }

  void clear(size_t expected) {
    size_t capacity = 8;
    while (capacity < 4 * expected) capacity *= 2;
    if (capacity > slots_.capacity()) reserve_on_huge_pages(slots_, capacity);
    slots_.assign(capacity, Slot{});
    size_ = 0;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    int32_t number = kAbsent;
  };

  size_t position(uint64_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at].number != kAbsent && slots_[at].hash != hash) at = (at + 1) & mask;
    return at;
  }

  [[gnu::noinline]] void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != kAbsent) slots_[position(slot.hash)] = slot;
    }
  }

  std::vector<Slot> slots_;
  int32_t size_ = 0;
};

}  // namespace tailgrad
