#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tailgrad {

// Writes control characters as escapes, so that text from a file cannot steer the terminal.
std::string printable(std::string_view text);

// Such as 19,107.
std::string with_commas(int64_t count);

// Such as "1 trace" or "19,107 traces".
std::string counted(int64_t count, std::string_view noun);

// To standard error.
void warn(std::string_view message);

// The first row is the heading. The first `text_columns` are set to the left, and the rest to the right.
void print_table(const std::vector<std::vector<std::string>>& rows, size_t text_columns);

void print_json(const nlohmann::ordered_json& object);

}  // namespace tailgrad
