#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace tailgrad {

// Every failure that a user can cause. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

// The arguments are evaluated either way, so keep costly ones behind an `if` and `fail`.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!condition) [[unlikely]] {
    throw_error(format, fmt::make_format_args(args...));
  }
}

}  // namespace tailgrad
