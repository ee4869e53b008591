// Jaeger's query API replies and the downloads of its UI.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "graph/readers/json.h"
#include "graph/readers/numbers.h"

namespace tailgrad {
namespace {

constexpr int64_t kUnset = INT64_MIN;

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

using Tags = std::vector<std::pair<std::string_view, std::string_view>>;

void read_tags(JsonValue listed, Tags& tags) {
  for_each_object(listed, [&](JsonObject object) {
    auto& [key, value] = tags.emplace_back();
    for (JsonField field : object) {
      using Type = simdjson::ondemand::json_type;
      const Type type = field.value().type();
      if (type != Type::string && type != Type::number) continue;
      if (has_key(field, "key")) key = text_of(field.value());
      if (has_key(field, "value")) value = text_of(field.value());
    }
  });
}

// Adds the process's tags to `tags`, unless that is null.
std::string_view service_of(JsonObject process, Tags* tags) {
  std::string_view service;
  for (JsonField field : process) {
    if (has_key(field, "serviceName")) {
      service = text_of(field.value());
      if (tags == nullptr) break;
    } else if (tags != nullptr && has_key(field, "tags")) {
      read_tags(field.value(), *tags);
    }
  }
  return service;
}

bool has_consumer_tag(JsonValue tags) {
  bool consumer = false;
  for_each_object(tags, [&](JsonObject tag) {
    bool says_consumer = false;
    bool is_kind = false;
    for (JsonField field : tag) {
      if (has_key(field, "key")) {
        is_kind = field.value().raw_json_token().starts_with("\"span.kind\"");
        if (!is_kind) return;
      } else if (has_key(field, "value")) {
        says_consumer = field.value().raw_json_token().starts_with("\"consumer\"");
      }
    }
    consumer = consumer || (is_kind && says_consumer);
  });
  return consumer;
}

// Keys may come in any order, and services are listed after the spans, so a trace is gathered before it is
// added.
class JaegerReader {
 public:
  explicit JaegerReader(Workspace& workspace)
      : table_(workspace.spans), replica_attribute_(workspace.replica_attribute) {}

  // A reply, or one trace.
  void read(JsonObject object, bool top_level) {
    std::string_view trace_id;
    for (JsonField field : object) {
      if (has_key(field, "spans")) {
        for_each_object(field.value(), [&](JsonObject span) { read_span(span); });
      } else if (has_key(field, "traceID")) {
        trace_id = text_of(field.value());
      } else if (has_key(field, "processes")) {
        read_processes(field.value());
      } else if (top_level && has_key(field, "data")) {
        for_each_object(field.value(), [&](JsonObject trace) { read(trace, false); });
      } else if (top_level && has_key(field, "errors")) {
        for_each_object(field.value(), [](JsonObject error) {
          fail("Jaeger answered with an error: {:.200}", text_of(error["msg"]));
        });
      }
    }
    add_trace(trace_id);
  }

 private:
  struct Reference {
    std::string_view trace_id;
    std::string_view span_id;
    bool follows = false;
  };

  struct PendingSpan {
    std::string_view trace_id;
    std::string_view span_id;
    std::string_view operation;
    std::string_view process_id;
    std::string_view service;
    int64_t start_us = kUnset;
    int64_t duration_us = kUnset;
    bool consumer = false;
    size_t references_end = 0;
  };

  // Only origins need tags to be kept.
  Tags* tags_of_process(std::string_view id) { return replica_attribute_ ? &process_tags_[id] : nullptr; }
  Tags* tags_of_span() { return replica_attribute_ ? &span_tags_.back() : nullptr; }

  void read_processes(JsonValue processes) {
    if (processes.type() == simdjson::ondemand::json_type::null) return;
    for (JsonField process : processes.get_object()) {
      const std::string_view id = process.unescaped_key();
      services_.emplace_back(id, service_of(process.value(), tags_of_process(id)));
    }
    std::ranges::sort(services_);
  }

  void read_reference(JsonObject object) {
    Reference& reference = references_.emplace_back();
    for (JsonField field : object) {
      if (has_key(field, "refType")) {
        reference.follows = text_of(field.value()) == "FOLLOWS_FROM";
      } else if (has_key(field, "traceID")) {
        reference.trace_id = text_of(field.value());
      } else if (has_key(field, "spanID")) {
        reference.span_id = text_of(field.value());
      }
    }
  }

  void read_span(JsonObject object) {
    PendingSpan& span = spans_.emplace_back();
    if (replica_attribute_) span_tags_.emplace_back();
    std::string_view parent_id;
    for (JsonField field : object) {
      if (has_key(field, "traceID")) {
        span.trace_id = text_of(field.value());
      } else if (has_key(field, "spanID")) {
        span.span_id = text_of(field.value());
      } else if (has_key(field, "operationName")) {
        span.operation = text_of(field.value());
      } else if (has_key(field, "references")) {
        for_each_object(field.value(), [&](JsonObject reference) { read_reference(reference); });
      } else if (has_key(field, "startTime")) {
        span.start_us = microseconds_of(field.value(), "startTime");
      } else if (has_key(field, "duration")) {
        span.duration_us = microseconds_of(field.value(), "duration");
      } else if (has_key(field, "tags") && replica_attribute_) {
        read_tags(field.value(), span_tags_.back());
        span.consumer = std::ranges::count(span_tags_.back(), Tags::value_type("span.kind", "consumer")) > 0;
      } else if (has_key(field, "tags")) {
        span.consumer = has_consumer_tag(field.value());
      } else if (has_key(field, "processID")) {
        span.process_id = text_of(field.value());
      } else if (has_key(field, "parentSpanID")) {
        parent_id = text_of(field.value());
      } else if (has_key(field, "process") && field.value().type() == simdjson::ondemand::json_type::object) {
        span.service = service_of(field.value(), tags_of_span());
      }
    }
    if (!parent_id.empty()) references_.push_back({.span_id = parent_id});
    span.references_end = references_.size();
  }

  std::string_view service_for(const PendingSpan& span) const {
    const auto listed = std::ranges::lower_bound(services_, span.process_id, {}, &Service::first);
    if (listed != services_.end() && listed->first == span.process_id) return listed->second;
    require(!span.service.empty(), "span {:.40} names the process '{:.40}', which its trace does not list",
            span.span_id, span.process_id);
    return span.service;
  }

  uint64_t operation_for(const PendingSpan& span) {
    if (!replica_attribute_) return table_.operation(service_for(span), span.operation);
    OriginTags origin(*replica_attribute_);
    for (const Tags* tags : {tags_of_process(span.process_id), &span_tags_[&span - spans_.data()]}) {
      for (const auto& [key, value] : *tags) origin.add(key, value);
    }
    return table_.operation(service_for(span), span.operation, origin.origin());
  }

  // The first CHILD_OF, or else the first FOLLOWS_FROM. A reference into another trace is not a parent.
  static Reference parent_among(std::span<const Reference> references, std::string_view trace_id) {
    Reference parent;
    for (const Reference& reference : references) {
      const bool same_trace = reference.trace_id == trace_id || reference.trace_id.empty() ||
                              span_id(reference.trace_id) == span_id(trace_id);
      if (same_trace && (parent.span_id.empty() || (parent.follows && !reference.follows)))
        parent = reference;
    }
    return parent;
  }

  void add_trace(std::string_view listed_id) {
    size_t references_begin = 0;
    for (const PendingSpan& span : spans_) {
      const std::string_view trace_id = span.trace_id.empty() ? listed_id : span.trace_id;
      require(!trace_id.empty() && !span.span_id.empty(), "a span has no traceID or no spanID");
      require(span.start_us != kUnset && span.duration_us != kUnset,
              "span {:.40} has no startTime or no duration", span.span_id);
      const Reference parent = parent_among(
          {references_.data() + references_begin, references_.data() + span.references_end}, trace_id);
      references_begin = span.references_end;
      table_.add(trace_id, {span_id(span.span_id), span_id(parent.span_id), operation_for(span),
                            span.start_us, span.duration_us, parent.follows || span.consumer});
    }
    spans_.clear();
    references_.clear();
    services_.clear();
    span_tags_.clear();
    process_tags_.clear();
  }

  using Service = std::pair<std::string_view, std::string_view>;

  SpanTable& table_;
  std::vector<PendingSpan> spans_;
  std::vector<Reference> references_;
  std::vector<Service> services_;  // By process id.
  std::optional<std::string_view> replica_attribute_;
  std::vector<Tags> span_tags_;
  std::map<std::string_view, Tags> process_tags_;
};

// Takes `tokens` off the front of the text, with any white space before each. "*" is the inside of a string.
bool starts_with_tokens(std::string_view text, std::initializer_list<std::string_view> tokens) {
  for (const std::string_view token : tokens) {
    const size_t next = token == "*" ? text.find('"') : text.find_first_not_of(" \t\r\n");
    if (next == std::string_view::npos) return false;
    text.remove_prefix(next);
    if (token == "*") continue;
    if (!text.starts_with(token)) return false;
    text.remove_prefix(token.size());
  }
  return true;
}

}  // namespace

int64_t read_jaeger(const Piece& piece, Workspace& workspace) {
  const int64_t before = workspace.spans.size();
  JaegerReader reader(workspace);
  for_each_document(piece, workspace, "Jaeger", [&](JsonObject object) { reader.read(object, true); });
  return workspace.spans.size() - before;
}

// Cuts a long reply between two traces without parsing it. No string can hold these tokens, as their quotes
// would be escaped, and a cut at the wrong depth leaves brackets that do not match.
std::optional<Cut> cut_jaeger(const Piece& piece) {
  const std::string_view text = piece.text;
  if (!starts_with_tokens(text, {"{", "\"data\"", ":", "["})) return std::nullopt;
  for (size_t comma = text.rfind(','); comma != std::string_view::npos; comma = text.rfind(',', comma - 1)) {
    if (starts_with_tokens(text.substr(comma + 1),
                           {"{", "\"traceID\"", ":", "\"", "*", "\"", ",", "\"spans\""})) {
      return Cut{comma, comma + 1, "]}", "{\"data\":["};
    }
  }
  return std::nullopt;
}

}  // namespace tailgrad
