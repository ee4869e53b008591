#include "graph/readers/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "graph/names.h"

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

bool is_word_for_blank(std::string_view text) {
  if (text.size() > 1 && text[0] == '-') return false;
  static constexpr std::array<std::string_view, 9> kWords = {"-",    "nan",  "na",   "n/a", "#n/a",
                                                             "<na>", "null", "none", "\\n"};
  return std::ranges::contains(kWords, lower_case(text));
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

Quantity split_unit(std::string_view text) {
  if (text.empty() || (text.back() >= '0' && text.back() <= '9')) return {text};
  using Scale = std::pair<std::string_view, double>;
  constexpr Scale kPrefixes[] = {{"", 1},      {"n", 1e-9},    {"µ", 1e-6},    {"μ", 1e-6},    {"u", 1e-6},
                                 {"m", 1e-3},  {"k", 1e3},     {"K", 1e3},     {"M", 1e6},     {"G", 1e9},
                                 {"T", 1e12},  {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40},
                                 {"Mil", 1e6}, {"Bil", 1e9},   {"Tri", 1e12}};
  constexpr Scale kUnits[] = {{"", 1},        {"B", 1},        {"b", 1},       {"Hz", 1},
                              {"cores", 1},   {"s", 1},        {"min", 60},    {"mins", 60},
                              {"hour", 3600}, {"hours", 3600}, {"day", 86400}, {"days", 86400}};
  constexpr std::string_view kCounted[] = {"B/s", "b/s", "req/s", "ops/s", "io/s",
                                           "p/s", "c/s", "rd/s",  "wr/s"};
  const size_t end = text.find_last_of("0123456789") + 1;
  if (end == 0) return {text};
  for (const auto& [prefix, factor] : kPrefixes) {
    std::string_view unit = text.substr(end);
    take(unit, " ");
    if (!take(unit, prefix)) continue;
    take(unit, " ");
    const Scale* known = std::ranges::find(kUnits, unit, &Scale::first);
    if (known != std::end(kUnits)) return {text.substr(0, end), factor * known->second};
    if (std::ranges::contains(kCounted, unit)) return {text.substr(0, end), factor};
  }
  return {text};
}

}  // namespace tailgrad
