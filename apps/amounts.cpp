#include "apps/amounts.h"

#include <charconv>

#include "apps/command_line.h"
#include "base/error.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// Negative for anything else.
double amount_in(std::string_view text) {
  double value = -1;
  const bool whole =
      std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size();
  return whole && value <= 1e12 ? value : -1;
}

}  // namespace

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    if (!trimmed(item).empty()) items.emplace_back(trimmed(item));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return items;
}

std::map<std::string, double> parse_amounts(std::span<const std::string> lists, std::string_view flag,
                                            bool needs_names) {
  std::map<std::string, double> amounts;
  for (const std::string& list : lists) {
    for (const std::string_view item : split_list(list)) {
      const size_t equals = item.rfind('=');
      const std::string name(equals == std::string_view::npos ? "" : trimmed(item.substr(0, equals)));
      const double amount = amount_in(trimmed(item.substr(equals + 1)));
      if (amount < 0 || (needs_names && name.empty())) {
        throw UsageError(fmt::format(
            "{}: '{}' is not NAME=NUMBER with a number such as 0.3 that is not negative", flag, item));
      }
      if (!amounts.emplace(name, amount).second)
        throw UsageError(fmt::format("{}: '{}' repeats an earlier name", flag, item));
    }
  }
  return amounts;
}

int64_t parse_duration_us(std::string_view text, std::string_view flag) try {
  return parse_duration(text);
} catch (const Error& error) {
  throw UsageError(fmt::format("{}: {}", flag, error.what()));
}

Limit parse_limit(std::string_view text) try {
  const size_t equals = text.find('=');
  require(equals != std::string_view::npos && (text[0] == 'p' || text[0] == 'P'), "no percentile");
  const Limit limit{amount_in(trimmed(text.substr(1, equals - 1))) / 100,
                    static_cast<double>(parse_duration(trimmed(text.substr(equals + 1)))) / kMicrosPerSecond};
  require(limit.level >= 0.5 && limit.level <= 0.9991 && limit.seconds > 0, "out of range");
  return limit;
} catch (const Error&) {
  throw UsageError(
      fmt::format("--limit: '{}' is not a percentile from p50 to p99.9 and a time, as in p95=550ms", text));
}

}  // namespace tailgrad
