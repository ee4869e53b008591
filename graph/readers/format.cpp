#include "graph/readers/format.h"

#include <algorithm>

namespace tailgrad {
namespace {

constexpr size_t kMarkWithinBytes = 1 << 16;

bool is_alibaba_header(const CsvHeader& header) { return header.has("rpcid") && header.has("traceid"); }

// The first row that fits wins.
constexpr Format kFormats[] = {
    {"Jaeger JSON", Content::kTraces, {"\"spanID\"", "\"processes\""}, nullptr, read_jaeger, cut_jaeger},
    {"OTLP JSON", Content::kTraces, {"\"resourceSpans\"", "\"resource_spans\"", "\"batches\""}},
    {"Zipkin JSON", Content::kTraces, {"\"traceId\""}},
    {"Prometheus range replies",
     Content::kMetrics,
     {"\"resultType\"", "\"errorType\"", "\"metric\""},
     nullptr,
     read_prometheus},
    // A reply with no traces in it.
    {"", Content::kTraces, {"\"data\""}, nullptr, read_jaeger},
    {"Envoy or Istio access logs", Content::kTraces, {}, nullptr, read_access_log, cut_lines, is_access_log},
    {"Alibaba call graph CSV", Content::kTraces, {}, is_alibaba_header},
    {"CSV with the columns trace_id, span_id, parent_id, service, operation, start_us and duration_us",
     Content::kTraces,
     {},
     is_span_header,
     read_span_csv,
     cut_csv},
    {"CSV with the columns time, service and one a feature",
     Content::kMetrics,
     {},
     is_metric_header,
     read_metric_csv,
     cut_csv},
};

const Format* recognise_json(std::string_view start) {
  const size_t first = start.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || (start[first] != '{' && start[first] != '[')) return nullptr;
  start = start.substr(first, kMarkWithinBytes);
  for (const Format& format : kFormats) {
    for (const std::string_view mark : format.json_marks) {
      if (!mark.empty() && start.find(mark) != std::string_view::npos) return &format;
    }
  }
  return nullptr;
}

}  // namespace

const Format* recognise(std::string_view start, CsvHeader& header) {
  if (const Format* format = recognise_json(start)) return format;
  for (const Format& format : kFormats) {
    if (format.is_start != nullptr && format.is_start(start)) return &format;
  }
  const Format* found = nullptr;
  const auto fits = [&](const CsvHeader& row) {
    found = std::ranges::find_if(
        kFormats, [&](const Format& format) { return format.is_header != nullptr && format.is_header(row); });
    return found != std::end(kFormats);
  };
  return find_header(start, fits, header) ? found : nullptr;
}

std::string readable_formats(Content content) {
  std::string names;
  for (const Format& format : kFormats) {
    if (format.content != content || format.read == nullptr || format.name.empty()) continue;
    names += names.empty() ? "" : ", or ";
    names += format.name;
  }
  return names;
}

}  // namespace tailgrad
