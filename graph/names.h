#pragma once

#include <string>
#include <string_view>

namespace tailgrad {

// In ASCII only.
std::string lower_case(std::string_view text);

// Drops a path's query, and writes {id} for each part of it that looks like an id: "GET /cart/17?x=1" gives
// "GET /cart/{id}". The result depends on this name alone, so every run agrees on it.
std::string fold_ids(std::string_view operation);

// The method, if the name is nothing more, as "GET" and "HTTP GET" are. Otherwise empty.
std::string_view bare_method(std::string_view operation);

// What follows the host of a URL. Anything else is taken for a path already.
std::string_view path_of(std::string_view url);

}  // namespace tailgrad
