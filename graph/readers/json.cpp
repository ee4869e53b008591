#include "graph/readers/json.h"

#include <charconv>
#include <cmath>

#include "graph/readers/numbers.h"

namespace tailgrad {
namespace {

// With any white space before each. "*" is the inside of a string.
bool starts_with_tokens(std::string_view text, Tokens tokens) {
  for (const std::string_view token : tokens) {
    const size_t next = token == "*" ? text.find('"') : text.find_first_not_of(kSpace);
    if (next == kNowhere) return false;
    text.remove_prefix(next);
    if (token == "*") continue;
    if (!text.starts_with(token)) return false;
    text.remove_prefix(token.size());
  }
  return true;
}

template <class Root>
void visit_root(Root& root, FunctionRef<void(JsonObject)> visit) {
  if (root.type() != JsonType::array) return visit(root.get_object());
  for (JsonValue item : root.get_array()) {
    if (item.type() == JsonType::array) {
      for_each_object(item, visit);
    } else {
      visit(item.get_object());
    }
  }
}

}  // namespace

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

int64_t microseconds_of(JsonValue value, std::string_view key) {
  const std::string_view text = text_of(value);
  int64_t whole = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
  if (error == std::errc() && end == text.end() && whole >= -kMaxTimeUs && whole <= kMaxTimeUs) return whole;
  // Jaeger prints a negative duration as an unsigned number.
  const double number = parse_number(text, '.').value_or(NAN);
  if (key == "duration" && number > 0x1p53 && number <= 0x1p64) return -1;
  require(std::abs(number) <= kMaxTimeUs, "a span's {} is '{:.40}', which is not a time in microseconds", key,
          text);
  return std::llround(number);
}

void for_each_document(const Piece& piece, Workspace& workspace, std::string_view format,
                       FunctionRef<void(JsonObject)> visit) try {
  if (!workspace.json_parser) workspace.json_parser = std::make_shared<JsonParser>();
  auto& parser = workspace.json_parser->parser;
  const std::string_view text = piece.text;
  if (text.find_first_not_of(kSpace) == kNowhere) return;
  simdjson::ondemand::document first = parser.iterate(text.data(), text.size(), text.size() + kPadding);
  visit_root(first, visit);

  const char* next = nullptr;
  if (first.current_location().get(next) != simdjson::SUCCESS) return;
  const size_t left = text.data() + text.size() - next;
  simdjson::ondemand::document_stream rest = parser.iterate_many(next, left, left + kPadding);
  for (simdjson::ondemand::document_reference document : rest) visit_root(document, visit);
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

// Inside a document, a comma would stand between the two brackets, and no string holds a line end.
std::optional<Cut> cut_between_documents(std::string_view text) {
  while (const auto* line_end = static_cast<const char*>(::memrchr(text.data(), '\n', text.size()))) {
    const size_t next = line_end - text.data() + 1;
    const bool opens = next < text.size() && (text[next] == '{' || text[next] == '[');
    text = text.substr(0, text.find_last_not_of(kSpace, next - 1) + 1);
    if (opens && (text.ends_with('}') || text.ends_with(']'))) return Cut{next, next};
  }
  return std::nullopt;
}

// No string can hold an item's tokens, as their quotes would be escaped, and a cut at the wrong depth leaves
// brackets that do not match.
std::optional<Cut> cut_list(std::string_view text, Tokens start, Tokens item, std::string_view closer,
                            std::string_view opener) {
  if (!starts_with_tokens(text, start)) return std::nullopt;
  for (size_t comma = text.rfind(','); comma != kNowhere; comma = text.rfind(',', comma - 1)) {
    if (starts_with_tokens(text.substr(comma + 1), item)) return Cut{comma, comma + 1, closer, opener};
  }
  return std::nullopt;
}

}  // namespace tailgrad
