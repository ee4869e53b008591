#include "graph/times.h"

#include <charconv>
#include <chrono>
#include <cmath>
#include <format>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "graph/span_table.h"

namespace tailgrad {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

// Such as +05:30, -0400 or +01.
std::optional<std::chrono::minutes> parse_offset(std::string text) {
  std::erase(text, ':');
  if (text.size() == 3) text += "00";
  if (text.size() != 5 || text.find_first_of("+-") != 0 ||
      text.find_first_not_of("0123456789", 1) != std::string::npos)
    return std::nullopt;
  const int hours_and_minutes = std::stoi(text);
  return std::chrono::minutes(hours_and_minutes / 100 * 60 + hours_and_minutes % 100);
}

// Reads what follows the date: a time of day, perhaps AM or PM, and perhaps a zone.
std::optional<microseconds> parse_clock(std::istringstream& in) {
  if (in.peek() == 'T' || in.peek() == ',') in.get();
  if ((in >> std::ws).eof()) return microseconds(0);
  int hours = 0;
  int minutes = 0;
  double seconds = 0;
  char colon = 0;
  if (!(in >> hours >> colon >> minutes) || colon != ':') return std::nullopt;
  if (in.peek() == ':' && !(in >> colon >> seconds)) return std::nullopt;
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59 || seconds < 0 || seconds >= 61)
    return std::nullopt;

  std::chrono::minutes offset{0};
  for (std::string word; in >> word;) {
    const bool morning = word == "AM" || word == "am";
    if ((morning || word == "PM" || word == "pm") && hours <= 12) {
      hours = hours % 12 + (morning ? 0 : 12);
    } else if (word != "Z" && word != "UTC" && word != "GMT" &&
               !word.starts_with("m=+")) {  // Go adds the last.
      const auto zone = parse_offset(word);
      if (!zone) return std::nullopt;
      offset = *zone;
    }
  }
  return std::chrono::minutes(60 * hours + minutes) - offset + microseconds(std::llround(seconds * 1e6));
}

std::optional<int64_t> parse_date(std::string_view text, const char* format) {
  std::istringstream in{std::string(text)};
  std::chrono::year_month_day day{};
  if (!(in >> std::chrono::parse(format, day)) || day.year() < 1970y || day.year() > 2254y) {
    return std::nullopt;
  }
  const auto clock = parse_clock(in);
  if (!clock) return std::nullopt;
  return (std::chrono::sys_days(day).time_since_epoch() + *clock).count();
}

}  // namespace

std::string format_time(int64_t time_us) {
  const std::chrono::sys_time<microseconds> time{microseconds(time_us)};
  return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(time));
}

// Any date from 1973 to 2255 is a count of a different size in each unit.
double unit_of_count(double count) {
  return count < 1e11 ? 1e6 : count < 1e14 ? 1e3 : count < 1e17 ? 1 : 1e-3;
}

int64_t time_from_count(double count) {
  const double time_us = count * unit_of_count(count);
  require(time_us >= 0 && time_us <= kMaxTimeUs, "the time {} is out of range", count);
  return std::llround(time_us);
}

int64_t parse_time(std::string_view text) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end()) return time_from_count(count);
  for (const char* format : {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"}) {
    if (const auto time_us = parse_date(text, format)) return *time_us;
  }
  const auto day_first = parse_date(text, "%d/%m/%Y");
  const auto month_first = parse_date(text, "%m/%d/%Y");
  require(!day_first || !month_first || day_first == month_first,
          "'{}' may have the day or the month first: write dates as 2024-03-01 09:30:00", text);
  if (day_first) return *day_first;
  if (month_first) return *month_first;
  fail("'{:.60}' is not a time such as 2024-03-01T09:30:00Z or 1709285400", text);
}

int64_t parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1e-3}, {"us", 1},  {"µs", 1},    {"μs", 1},    {"ms", 1e3},
      {"s", 1e6},   {"m", 6e7}, {"min", 6e7}, {"h", 3.6e9}, {"d", kMicrosPerDay}};
  double count = -1;
  const char* end = text.data() + text.size();
  std::string_view unit(std::from_chars(text.data(), end, count).ptr, end);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const auto& [name, micros] : kUnits) {
    if (unit == name && count >= 0 && count * micros <= kMaxTimeUs) return std::llround(count * micros);
  }
  fail("'{:.40}' is not a length of time such as 90s, 15m, 1h or 2d", text);
}

}  // namespace tailgrad
