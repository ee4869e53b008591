#pragma once

#include <optional>
#include <string_view>

namespace tailgrad {

// Whether a cell says that it has no value: it is empty, or NaN, NA, null or the like.
bool is_blank(std::string_view text);

// Reads a number whose decimal mark is '.' or ','. The other mark, a space or an apostrophe may group its
// thousands, and a percent sign may follow.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

}  // namespace tailgrad
