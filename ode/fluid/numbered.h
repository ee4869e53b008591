#pragma once

#include <cstdint>
#include <map>
#include <type_traits>
#include <vector>

namespace tailgrad::fluid {

// The item's place in `items`, to which it is added if it is new.
template <class Item>
int32_t number_of(const std::type_identity_t<Item>& item, std::map<Item, int32_t>& numbers,
                  std::vector<Item>& items) {
  const auto [entry, is_new] = numbers.try_emplace(item, static_cast<int32_t>(items.size()));
  if (is_new) items.push_back(item);
  return entry->second;
}

}  // namespace tailgrad::fluid
