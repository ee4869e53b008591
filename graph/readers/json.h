#pragma once

#include <simdjson.h>

#include <string_view>

#include "base/error.h"
#include "graph/readers/format.h"

// Shared by the readers of JSON formats. simdjson compiles slowly, so no other file includes this one.
namespace tailgrad {

using JsonValue = simdjson::ondemand::value;
using JsonObject = simdjson::ondemand::object;
using JsonArray = simdjson::ondemand::array;
using JsonField = simdjson::ondemand::field;
using JsonType = simdjson::ondemand::json_type;

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

struct JsonParser {
  simdjson::ondemand::parser parser;
};

// The text is padded, so a fixed-size compare is safe, and much faster than unescaping the key.
template <size_t kSize>
bool has_key(const JsonField& field, const char (&key)[kSize]) {
  const char* raw = field.key().raw();
  return std::memcmp(raw, key, kSize - 1) == 0 && raw[kSize - 1] == '"';
}

// A string, or a number as it is written. Null is empty. Valid until the end of the document.
inline std::string_view text_of(JsonValue value) {
  std::string_view token = value.raw_json_token();
  while (token.size() > 1 && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  if (token.size() >= 2 && token.front() == '"' && !token.contains('\\')) {
    return token.substr(1, token.size() - 2);
  }
  if (token == "null") return {};
  const bool is_number = !token.empty() && (token[0] == '-' || (token[0] >= '0' && token[0] <= '9'));
  return is_number ? token : value.get_string().value();
}

// The same, and empty for any other kind of value.
inline std::string_view scalar_of(JsonValue value) {
  const JsonType type = value.type();
  return type == JsonType::string || type == JsonType::number ? text_of(value) : std::string_view();
}

// Calls visit(object) for each object in an array. Null is an empty array.
template <class Visit>
void for_each_object(JsonValue array, const Visit& visit) {
  if (array.type() == JsonType::null) return;
  for (JsonObject object : array.get_array()) visit(object);
}

// `key` is for the error.
int64_t microseconds_of(JsonValue value, std::string_view key);

// Calls visit(object) for each top-level object: one, several in a row, those of an array, or of its arrays.
void for_each_document(const Piece& piece, Workspace& workspace, std::string_view format,
                       FunctionRef<void(JsonObject)> visit);

// Long files are cut without being parsed: before the last document that starts a line,
std::optional<Cut> cut_between_documents(std::string_view text);

// or, in text that begins with the tokens `start`, before the last `item` of that list.
using Tokens = std::initializer_list<std::string_view>;
std::optional<Cut> cut_list(std::string_view text, Tokens start, Tokens item, std::string_view closer,
                            std::string_view opener);

}  // namespace tailgrad
