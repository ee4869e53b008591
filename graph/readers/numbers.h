#pragma once

#include <optional>
#include <string_view>

namespace tailgrad {

// Whether a cell says that it has no value: it is empty, or NaN, NA, null or the like.
bool is_blank(std::string_view text);

// Reads a number whose decimal mark is '.' or ','. The other mark, a space or an apostrophe may group its
// thousands, and a percent sign may follow.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

struct Quantity {
  std::string_view number;
  double scale = 1;  // To bytes, seconds or ones.
};

// Takes a unit off text such as "1.5 GiB", "250 ms" or "1.2K req/s", as Grafana formats values.
Quantity split_unit(std::string_view text);

}  // namespace tailgrad
