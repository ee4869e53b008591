#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// All times are microseconds since 1970 in UTC.
namespace tailgrad {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// Such as 2024-03-01T09:30:00Z.
std::string format_time(int64_t time_us);

// For a count of seconds, milliseconds, microseconds or nanoseconds since 1970: the microseconds in its
// unit, and the time.
double unit_of_count(double count);
int64_t time_from_count(double count);

// Reads such a count, or a date and time, in UTC unless it gives an offset. Fails on anything else, and on a
// date such as 01/02/2024 that reads two ways.
int64_t parse_time(std::string_view text);

// Reads a number and a unit from ns, us, ms, s, m, h and d, such as 90s or 1.5h.
int64_t parse_duration(std::string_view text);

}  // namespace tailgrad
