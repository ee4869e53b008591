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
  if (token.size() >= 2 && token.front() == '"' && token.find('\\') == std::string_view::npos) {
    return token.substr(1, token.size() - 2);
  }
  if (token == "null") return {};
  const bool is_number = !token.empty() && (token[0] == '-' || (token[0] >= '0' && token[0] <= '9'));
  return is_number ? token : value.get_string().value();
}

// Calls visit(object) for each object in an array. Null is an empty array.
template <class Visit>
void for_each_object(JsonValue array, const Visit& visit) {
  if (array.type() == simdjson::ondemand::json_type::null) return;
  for (JsonObject object : array.get_array()) visit(object);
}

// Calls visit(object) for each top-level object: one, several in a row, or those of an array.
template <class Visit>
void for_each_document(const Piece& piece, Workspace& workspace, std::string_view format,
                       const Visit& visit) try {
  if (!workspace.json_parser) workspace.json_parser = std::make_shared<JsonParser>();
  auto& parser = workspace.json_parser->parser;
  const auto visit_root = [&](auto& root) {
    if (root.type() != simdjson::ondemand::json_type::array) return visit(JsonObject(root.get_object()));
    for (JsonObject object : root.get_array()) visit(object);
  };
  const std::string_view text = piece.text;
  simdjson::ondemand::document first = parser.iterate(text.data(), text.size(), text.size() + kPadding);
  visit_root(first);

  const char* next = nullptr;
  if (first.current_location().get(next) != simdjson::SUCCESS) return;
  const size_t left = text.data() + text.size() - next;
  simdjson::ondemand::document_stream rest = parser.iterate_many(next, left, left + kPadding);
  for (simdjson::ondemand::document_reference document : rest) visit_root(document);
  if (rest.truncated_bytes() != 0) throw simdjson::simdjson_error(simdjson::INCOMPLETE_ARRAY_OR_OBJECT);
} catch (const simdjson::simdjson_error& error) {
  switch (error.error()) {
    case simdjson::MEMALLOC: throw std::bad_alloc();
    case simdjson::UTF8_ERROR: fail("the text is not UTF-8");
    case simdjson::INCORRECT_TYPE:
    case simdjson::NO_SUCH_FIELD: fail("the JSON is damaged, or is not laid out as {} writes it", format);
    default: fail("the JSON is cut off or damaged");
  }
}

}  // namespace tailgrad
