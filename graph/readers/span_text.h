#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/readers/format.h"

// What tags mean is the same in every format, so readers only collect them.
namespace tailgrad {

struct Tag {
  std::string_view key;
  std::string_view value;
};

using Tags = std::vector<Tag>;

// Whether add_span has a use for a span's tag. Readers skip the others unread.
inline bool tag_matters(std::string_view key, const Workspace& workspace) {
  return key == "span.kind" || key.starts_with("sampler.") || key == "http.route" || key == "http.url" ||
         key == "http.target" || key == "http.path" || key.starts_with("url.") || key == "w3c.tracestate" ||
         workspace.replica_attribute;
}

struct SpanText {
  std::string_view trace_id;
  std::string_view service;
  std::string_view operation;
  Span span;  // All but its operation.
  std::span<const Tag> tags;
  std::span<const Tag> process_tags;
};

void add_span(const SpanText& text, Workspace& workspace);

}  // namespace tailgrad
