#pragma once

#include <optional>
#include <string_view>

namespace tailgrad {

bool is_word_for_blank(std::string_view text);

// Whether a cell says that it has no value: it is empty, or NaN, NA, null or the like.
[[gnu::always_inline]] inline bool is_blank(std::string_view text) {
  // Readers ask this of most cells, so the few that may be such a word are picked out here.
  if (text.empty()) return true;
  const char first = text[0];
  const bool may_be_word =
      (first | 0x20) == 'n' || first == '-' || first == '#' || first == '<' || first == '\\';
  return (may_be_word && text.size() <= 4 && is_word_for_blank(text)) || text == "undefined";
}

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
