// Zipkin's v2 JSON: a list of spans, or a list of traces that are such lists.

#include "graph/readers/json.h"
#include "graph/readers/span_text.h"

namespace tailgrad {
namespace {

bool is_null(JsonField& field) { return field.value().type() == JsonType::null; }

void read_span(JsonObject object, Tags& tags, Workspace& workspace) {
  SpanText text{.service = kUnknownService, .span = {.no_start = true, .no_duration = true}};
  Span& span = text.span;
  tags.clear();
  for (JsonField field : object) {
    if (is_null(field)) continue;
    if (has_key(field, "traceId")) {
      text.trace_id = text_of(field.value());
    } else if (has_key(field, "id")) {
      span.id = span_id(text_of(field.value()));
    } else if (has_key(field, "parentId")) {
      span.parent = span_id(text_of(field.value()));
    } else if (has_key(field, "name")) {
      text.operation = text_of(field.value());
    } else if (has_key(field, "kind")) {
      tags.push_back({"span.kind", text_of(field.value())});
    } else if (has_key(field, "timestamp")) {
      span.start_us = microseconds_of(field.value(), "timestamp");
      span.no_start = span.start_us == 0;
    } else if (has_key(field, "duration")) {
      span.duration_us = microseconds_of(field.value(), "duration");
      span.no_duration = false;
    } else if (has_key(field, "shared")) {
      span.is_server = field.value().get_bool();
    } else if (has_key(field, "localEndpoint")) {
      for (JsonField part : field.value().get_object()) {
        const std::string_view value = scalar_of(part.value());
        if (has_key(part, "serviceName") && !value.empty()) text.service = value;
        if (has_key(part, "ipv4") || has_key(part, "ipv6")) tags.push_back({"ip", value});
      }
    } else if (has_key(field, "tags")) {
      for (JsonField tag : field.value().get_object()) {
        const std::string_view key = tag.unescaped_key();
        if (tag_matters(key, workspace)) tags.push_back({key, scalar_of(tag.value())});
      }
    } else {
      require(!has_key(field, "binaryAnnotations"), "this is Zipkin's v1 JSON: export it from /api/v2");
    }
  }
  require(!text.trace_id.empty() && span.id != kNoParent,
          "a span has no traceId or no id: is this Zipkin's v2 JSON?");
  text.tags = tags;
  add_span(text, workspace);
}

}  // namespace

int64_t read_zipkin(const Piece& piece, Workspace& workspace) {
  const int64_t before = workspace.spans.size();
  Tags tags;
  for_each_document(piece, workspace, "Zipkin", [&](JsonObject span) { read_span(span, tags, workspace); });
  return workspace.spans.size() - before;
}

std::optional<Cut> cut_zipkin(const Piece& piece) {
  if (const auto cut = cut_between_documents(piece.text)) return cut;
  if (const auto cut = cut_list(piece.text, {"[", "["}, {"[", "{", "\"traceId\""}, "]", "[")) return cut;
  return cut_list(piece.text, {"[", "{"}, {"{", "\"traceId\""}, "]", "[");
}

}  // namespace tailgrad
