#include "graph/names.h"

#include <algorithm>

namespace tailgrad {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Words such as v2, oauth2, sha256 and v1beta1 are not ids.
bool is_id(std::string_view part) {
  const auto made_of = [&](std::string_view alphabet) {
    return part.find_first_not_of(alphabet) == std::string_view::npos;
  };
  const auto digits = static_cast<size_t>(std::ranges::count_if(part, is_digit));
  if (part.contains('@') || part.contains("%40")) return true;
  if (part.size() >= 16 && made_of("0123456789abcdefABCDEF-")) return true;
  if (digits == 0 || part[0] == '{' || part[0] == ':' || part[0] == '<') return false;
  if (digits == part.size() || digits >= 4) return true;
  return part.size() >= 8 &&
         (made_of("0123456789abcdef") || made_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") ||
          (part.size() >= 20 && digits >= 2 && part.find_first_of(".-_") == std::string_view::npos));
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string fold_ids(std::string_view operation) {
  size_t start = operation.find('/');
  if (start != std::string_view::npos && operation.substr(start).starts_with("//"))
    start = operation.find('/', start + 2);
  if (start == std::string_view::npos) return std::string(operation);
  const size_t end = std::min(operation.find(' ', start), operation.size());
  std::string_view path = operation.substr(start, end - start);
  // In a route such as /{id?}, the question mark starts no query.
  if (const size_t query = path.find('?');
      query != std::string_view::npos && !path.substr(query).starts_with("?}"))
    path = path.substr(0, query);

  std::string folded(operation.substr(0, start));
  while (!path.empty()) {
    const std::string_view part = path.substr(1, path.find('/', 1) - 1);
    folded += '/';
    folded += is_id(part) ? "{id}" : part;
    path.remove_prefix(1 + part.size());
  }
  return folded += operation.substr(end);
}

std::string_view bare_method(std::string_view operation) {
  if (operation.starts_with("HTTP ") || operation.starts_with("http ")) operation.remove_prefix(5);
  if (operation.size() > 7) return {};
  const std::string lower = lower_case(operation);
  for (const char* method : {"get", "post", "put", "delete", "patch", "head", "options"}) {
    if (lower == method) return operation;
  }
  return {};
}

std::string_view path_of(std::string_view url) {
  const size_t scheme = url.find("://");
  if (url.starts_with('/') || scheme == std::string_view::npos) return url;
  const size_t path = url.find_first_of("/?", scheme + 3);
  return path == std::string_view::npos || url[path] == '?' ? "/" : url.substr(path);
}

}  // namespace tailgrad
