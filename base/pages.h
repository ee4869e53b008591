#pragma once

#include <cstddef>
#include <vector>

namespace tailgrad {

inline constexpr size_t kHugePage = size_t{2} << 20;

// For a large array that has not been written yet. With small pages, much of the time goes on page faults and
// on translating addresses.
void prefer_huge_pages(void* start, size_t bytes);

template <class Item>
void reserve_on_huge_pages(std::vector<Item>& items, size_t count) {
  items.reserve(count);
  prefer_huge_pages(static_cast<void*>(items.data()), items.capacity() * sizeof(Item));
}

}  // namespace tailgrad
