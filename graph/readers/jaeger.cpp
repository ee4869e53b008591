// Jaeger's query API replies and the downloads of its UI.

#include <algorithm>
#include <map>

#include "graph/readers/json.h"
#include "graph/readers/span_text.h"

namespace tailgrad {
namespace {

constexpr int64_t kUnset = INT64_MIN;

void read_tags(JsonValue listed, const Workspace& workspace, Tags& tags) {
  for_each_object(listed, [&](JsonObject object) {
    Tag tag;
    for (JsonField field : object) {
      if (has_key(field, "key")) {
        tag.key = scalar_of(field.value());
        if (!tag_matters(tag.key, workspace)) return;
      } else if (has_key(field, "value")) {
        tag.value = scalar_of(field.value());
      }
    }
    tags.push_back(tag);
  });
}

// Adds the process's tags to `tags`, unless that is null.
std::string_view service_of(JsonObject process, const Workspace& workspace, Tags* tags) {
  std::string_view service;
  for (JsonField field : process) {
    if (has_key(field, "serviceName")) {
      service = text_of(field.value());
      if (tags == nullptr) break;
    } else if (tags != nullptr && has_key(field, "tags")) {
      read_tags(field.value(), workspace, *tags);
    }
  }
  return service;
}

// Keys may come in any order, and services are listed after the spans, so a trace is gathered before it is
// added.
class JaegerReader {
 public:
  explicit JaegerReader(Workspace& workspace) : workspace_(workspace) {}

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
    size_t tags_end = 0;
    size_t references_end = 0;
  };

  // Only origins need the tags of processes.
  Tags* tags_of_process(std::string_view id) {
    return workspace_.replica_attribute ? &process_tags_[id] : nullptr;
  }

  void read_processes(JsonValue processes) {
    if (processes.type() == JsonType::null) return;
    for (JsonField process : processes.get_object()) {
      const std::string_view id = process.unescaped_key();
      services_.emplace_back(id, service_of(process.value(), workspace_, tags_of_process(id)));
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
      } else if (has_key(field, "tags")) {
        read_tags(field.value(), workspace_, tags_);
      } else if (has_key(field, "processID")) {
        span.process_id = text_of(field.value());
      } else if (has_key(field, "parentSpanID")) {
        parent_id = text_of(field.value());
      } else if (has_key(field, "process") && field.value().type() == JsonType::object) {
        span.service = service_of(field.value(), workspace_, workspace_.replica_attribute ? &tags_ : nullptr);
      }
    }
    if (!parent_id.empty()) references_.push_back({.span_id = parent_id});
    span.references_end = references_.size();
    span.tags_end = tags_.size();
  }

  std::string_view service_for(const PendingSpan& span) const {
    const auto listed = std::ranges::lower_bound(services_, span.process_id, {}, &Service::first);
    if (listed != services_.end() && listed->first == span.process_id) return listed->second;
    require(!span.service.empty(), "span {:.40} names the process '{:.40}', which its trace does not list",
            span.span_id, span.process_id);
    return span.service;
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
    size_t tags_begin = 0;
    for (const PendingSpan& span : spans_) {
      const std::string_view trace_id = span.trace_id.empty() ? listed_id : span.trace_id;
      require(!trace_id.empty() && !span.span_id.empty(), "a span has no traceID or no spanID");
      require(span.start_us != kUnset && span.duration_us != kUnset,
              "span {:.40} has no startTime or no duration", span.span_id);
      const Reference parent = parent_among(
          {references_.data() + references_begin, references_.data() + span.references_end}, trace_id);
      references_begin = span.references_end;
      const Tags* process_tags = tags_of_process(span.process_id);
      add_span({trace_id,
                service_for(span),
                span.operation,
                {span_id(span.span_id), span_id(parent.span_id), 0, span.start_us, span.duration_us,
                 parent.follows},
                std::span(tags_).subspan(tags_begin, span.tags_end - tags_begin),
                process_tags != nullptr ? std::span(*process_tags) : std::span<const Tag>()},
               workspace_);
      tags_begin = span.tags_end;
    }
    spans_.clear();
    references_.clear();
    services_.clear();
    tags_.clear();
    process_tags_.clear();
  }

  using Service = std::pair<std::string_view, std::string_view>;

  Workspace& workspace_;
  std::vector<PendingSpan> spans_;
  std::vector<Reference> references_;
  std::vector<Service> services_;  // By process id.
  Tags tags_;
  std::map<std::string_view, Tags> process_tags_;
};

}  // namespace

int64_t read_jaeger(const Piece& piece, Workspace& workspace) {
  const int64_t before = workspace.spans.size();
  JaegerReader reader(workspace);
  for_each_document(piece, workspace, "Jaeger", [&](JsonObject object) { reader.read(object, true); });
  return workspace.spans.size() - before;
}

std::optional<Cut> cut_jaeger(const Piece& piece) {
  if (const auto cut =
          cut_list(piece.text, {"{", "\"data\"", ":", "["},
                   {"{", "\"traceID\"", ":", "\"", "*", "\"", ",", "\"spans\""}, "]}", "{\"data\":["))
    return cut;
  return cut_between_documents(piece.text);
}

}  // namespace tailgrad
