// OpenTelemetry's OTLP in JSON, and Tempo's replies, which are the same with ids in base64.

#include <charconv>

#include "graph/names.h"
#include "graph/readers/json.h"
#include "graph/readers/numbers.h"
#include "graph/readers/span_text.h"

namespace tailgrad {
namespace {

// As Jaeger and Zipkin write ids, so that a trace is the same one in all three. The result may be in
// `storage`.
std::string_view as_lower_hex(std::string_view id, std::string& storage) {
  if (!id.ends_with('=')) {
    if (std::ranges::none_of(id, [](char digit) { return digit >= 'A' && digit <= 'F'; })) return id;
    return storage = lower_case(id);
  }
  constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  storage.clear();
  size_t bits = 0;
  int count = 0;
  for (const char letter : id.substr(0, id.find('='))) {
    const size_t value = kBase64.find(letter == '-' ? '+' : letter == '_' ? '/' : letter);
    require(value != std::string_view::npos, "the id '{:.40}' is neither hexadecimal nor base64", id);
    bits = bits << 6 | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    for (const int shift : {count + 4, count}) storage += "0123456789abcdef"[bits >> shift & 15];
  }
  return storage;
}

// A double cannot hold these times, which come quoted or bare.
int64_t from_nanoseconds(JsonValue value) {
  const std::string_view text = text_of(value);
  uint64_t whole = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
  if (text.empty() || (error == std::errc() && end == text.end() && whole / 1000 <= kMaxTimeUs))
    return static_cast<int64_t>(whole / 1000);
  const double time_us = parse_number(text, '.').value_or(-1) / 1000;
  require(time_us >= 0 && time_us <= kMaxTimeUs, "a span has '{:.40}' for a time in nanoseconds", text);
  return std::llround(time_us);
}

// Protocol Buffers' JSON allows a field's name in either spelling.
template <size_t kCamel, size_t kSnake>
bool has_either(const JsonField& field, const char (&camel)[kCamel], const char (&snake)[kSnake]) {
  return has_key(field, camel) || has_key(field, snake);
}

// A resource may be named after its spans, so they are gathered before they are added.
class OtlpReader {
 public:
  explicit OtlpReader(Workspace& workspace) : workspace_(workspace) {}

  // Tempo's second API wraps the document in "trace", and Jaeger's third in "result".
  void read(JsonObject document, bool top_level) {
    for (JsonField field : document) {
      if (has_either(field, "resourceSpans", "resource_spans") || has_key(field, "batches")) {
        for_each_object(field.value(), [&](JsonObject batch) { read_batch(batch); });
      } else if (top_level && (has_key(field, "trace") || has_key(field, "result"))) {
        read(field.value(), false);
      }
    }
  }

 private:
  struct PendingSpan {
    std::string_view trace_id;
    std::string_view name;
    Span span{};
    size_t tags_end = 0;
  };

  void read_attributes(JsonValue attributes, Tags& tags) {
    for_each_object(attributes, [&](JsonObject attribute) {
      Tag tag;
      for (JsonField field : attribute) {
        if (has_key(field, "key")) {
          tag.key = text_of(field.value());
          if (tag.key != "service.name" && !tag_matters(tag.key, workspace_)) return;
        } else if (has_key(field, "value") && field.value().type() == JsonType::object) {
          for (JsonField typed : field.value().get_object()) tag.value = scalar_of(typed.value());
        }
      }
      tags.push_back(tag);
    });
  }

  void read_span(JsonObject object) {
    auto& [trace_id, name, span, tags_end] = spans_.emplace_back();
    int64_t end_us = 0;
    for (JsonField field : object) {
      if (has_either(field, "traceId", "trace_id")) {
        trace_id = text_of(field.value());
      } else if (has_either(field, "spanId", "span_id")) {
        span.id = span_id(as_lower_hex(text_of(field.value()), id_));
      } else if (has_either(field, "parentSpanId", "parent_span_id")) {
        span.parent = span_id(as_lower_hex(text_of(field.value()), id_));
      } else if (has_key(field, "name")) {
        name = text_of(field.value());
      } else if (has_key(field, "kind")) {
        tags_.push_back({"span.kind", text_of(field.value())});
      } else if (has_either(field, "startTimeUnixNano", "start_time_unix_nano")) {
        span.start_us = from_nanoseconds(field.value());
      } else if (has_either(field, "endTimeUnixNano", "end_time_unix_nano")) {
        end_us = from_nanoseconds(field.value());
      } else if (has_key(field, "attributes")) {
        read_attributes(field.value(), tags_);
      } else if (has_either(field, "traceState", "trace_state")) {
        tags_.push_back({"w3c.tracestate", scalar_of(field.value())});
      }
    }
    require(!trace_id.empty() && span.id != kNoParent, "a span has no traceId or no spanId");
    span.no_start = span.start_us == 0;
    span.no_duration = end_us == 0;
    span.duration_us = span.no_duration ? 0 : end_us - span.start_us;
    tags_end = tags_.size();
  }

  // Calls read(value) for one key of an object that may be null.
  template <size_t kSize, class Read>
  static void with_field(JsonValue object, const char (&key)[kSize], const Read& read) {
    if (object.type() == JsonType::null) return;
    for (JsonField field : object.get_object()) {
      if (has_key(field, key)) read(field.value());
    }
  }

  void read_batch(JsonObject batch) {
    spans_.clear();
    tags_.clear();
    resource_.clear();
    for (JsonField field : batch) {
      if (has_key(field, "resource")) {
        with_field(field.value(), "attributes", [&](JsonValue list) { read_attributes(list, resource_); });
      } else if ((has_either(field, "scopeSpans", "scope_spans") ||
                  has_either(field, "instrumentationLibrarySpans", "instrumentation_library_spans")) &&
                 field.value().type() != JsonType::null) {
        for (JsonValue scope : field.value().get_array()) {
          with_field(scope, "spans", [&](JsonValue list) {
            for_each_object(list, [&](JsonObject span) { read_span(span); });
          });
        }
      }
    }
    const auto named = std::ranges::find(resource_, "service.name", &Tag::key);
    const std::string_view service = named != resource_.end() ? named->value : kUnknownService;
    size_t tags_begin = 0;
    for (const auto& [trace_id, name, span, tags_end] : spans_) {
      const auto tags = std::span(tags_).subspan(tags_begin, tags_end - tags_begin);
      add_span({as_lower_hex(trace_id, id_), service, name, span, tags, resource_}, workspace_);
      tags_begin = tags_end;
    }
  }

  Workspace& workspace_;
  std::vector<PendingSpan> spans_;
  Tags tags_;
  Tags resource_;
  std::string id_;
};

}  // namespace

int64_t read_otlp(const Piece& piece, Workspace& workspace) {
  const int64_t before = workspace.spans.size();
  OtlpReader reader(workspace);
  for_each_document(piece, workspace, "OTLP", [&](JsonObject object) { reader.read(object, true); });
  return workspace.spans.size() - before;
}

std::optional<Cut> cut_otlp(const Piece& piece) {
  if (const auto cut = cut_between_documents(piece.text)) return cut;
  for (const std::string_view list : {"\"resourceSpans\"", "\"batches\""}) {
    if (const auto cut =
            cut_list(piece.text, {"{", list, ":", "["}, {"{", "\"resource\"", ":"}, "]}", "{\"batches\":["))
      return cut;
  }
  return std::nullopt;
}

}  // namespace tailgrad
