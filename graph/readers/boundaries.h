#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tailgrad {

inline constexpr size_t kBoundarySlack = 64;

// Writes the offset of each separator and line end in padded text of under 64 KiB, and returns their number.
// `offsets` needs room for text.size() + kBoundarySlack.
size_t find_boundaries(std::string_view text, char separator, uint16_t* offsets);

size_t count_byte(std::string_view text, char wanted);

}  // namespace tailgrad
