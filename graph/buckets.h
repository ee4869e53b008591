#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tailgrad {

// Items grouped by a small key, such as spans by their parent: bucket k is items[offsets[k], offsets[k + 1]).
struct Buckets {
  std::vector<int32_t> offsets;
  std::vector<int32_t> items;

  std::span<const int32_t> operator[](size_t key) const {
    return {items.data() + offsets[key], items.data() + offsets[key + 1]};
  }

  // A stable counting sort of the items 0 to item_count - 1. Those with a negative key are left out.
  template <class KeyOf>
  void fill(size_t key_count, size_t item_count, const KeyOf& key_of) {
    offsets.assign(key_count + 1, 0);
    for (size_t item = 0; item < item_count; ++item) {
      if (const int32_t key = key_of(item); key >= 0) ++offsets[key];
    }
    for (size_t key = 0; key < key_count; ++key) offsets[key + 1] += offsets[key];
    items.resize(offsets.back());
    for (size_t item = item_count; item-- > 0;) {
      if (const int32_t key = key_of(item); key >= 0) items[--offsets[key]] = static_cast<int32_t>(item);
    }
  }
};

}  // namespace tailgrad
