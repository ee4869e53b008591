#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/pages.h"

namespace tailgrad {

// Storage for plain items that grows a block at a time, so growth copies nothing and no item moves.
template <class Item>
class Blocks {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  // This many items after any that was added may be read, though they hold anything.
  static constexpr size_t kSlack = 8;

  // Returns the copies, which lie side by side.
  std::span<Item> add(std::span<const Item> items) {
    if (blocks_.empty() || items.size() > free_.size()) add_block(items.size());
    const std::span<Item> copies = free_.first(items.size());
    std::ranges::copy(items, copies.begin());
    free_ = free_.subspan(items.size());
    return copies;
  }

  // Adds an item and, if it lies right after `run`, makes that longer. Otherwise returns false.
  bool extend(std::span<const Item>& run, const Item& item) {
    if (free_.empty() || run.data() + run.size() != free_.data()) return false;
    free_.front() = item;
    free_ = free_.subspan(1);
    run = {run.data(), run.size() + 1};
    return true;
  }

 private:
  // The first block is small, for small inputs.
  void add_block(size_t least) {
    const size_t count = std::max(least, (blocks_.empty() ? kHugePage / 8 : 8 * kHugePage) / sizeof(Item));
    free_ = {blocks_.emplace_back(static_cast<Item*>(::operator new((count + kSlack) * sizeof(Item)))).get(),
             count};
    prefer_huge_pages(free_.data(), free_.size_bytes());
  }

  struct Free {
    void operator()(Item* block) const { ::operator delete(block); }
  };

  std::vector<std::unique_ptr<Item, Free>> blocks_;  // Not arrays, whose constructors would touch every page.
  std::span<Item> free_;
};

}  // namespace tailgrad
