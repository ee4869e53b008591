#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

// The values of flags that several commands have. A bad one is a UsageError.
namespace tailgrad {

// At commas, without spaces at the ends and without empty items.
std::vector<std::string> split_list(std::string_view list);

// Each of NAME=NUMBER,... A number without a name, where that is allowed, has the name "".
std::map<std::string, double> parse_amounts(std::span<const std::string> lists, std::string_view flag,
                                            bool needs_names = true);

// Such as 90s or 1h.
int64_t parse_duration_us(std::string_view text, std::string_view flag);

struct Limit {
  double level, seconds;
};

// Such as p95=300ms.
Limit parse_limit(std::string_view text);

}  // namespace tailgrad
