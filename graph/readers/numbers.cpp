#include "graph/readers/numbers.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

namespace tailgrad {
namespace {

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

bool is_blank(std::string_view text) {
  static constexpr std::array<std::string_view, 10> kWords = {"",     "-",    "nan",  "na",   "n/a",
                                                              "#n/a", "<na>", "null", "none", "\\n"};
  if (text.size() > 4 || (!text.empty() && text[0] >= '0' && text[0] <= '9')) return false;
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::find(kWords, lower) != kWords.end();
}

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain(text)) return value;
  }
  if (text.ends_with('%')) text.remove_suffix(text.ends_with(" %") ? 2 : 1);
  std::string plain;
  if (take(text, "-") || take(text, "−")) {
    plain += '-';
  } else {
    take(text, "+");
  }

  const std::array<std::string_view, 6> separators = {
      decimal_mark == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "’"};
  size_t digits = leading_digits(text);
  const bool may_be_grouped = digits >= 1 && digits <= 3 && text[0] != '0';
  for (;;) {
    plain += text.substr(0, digits);
    text.remove_prefix(digits);
    if (std::ranges::none_of(separators, [&](std::string_view separator) { return take(text, separator); }))
      break;
    digits = leading_digits(text);
    if (!may_be_grouped || digits != 3) return std::nullopt;
  }
  if (take(text, {&decimal_mark, 1})) plain += '.';
  return parse_plain(plain += text);
}

}  // namespace tailgrad
