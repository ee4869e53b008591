#include "graph/readers/format.h"

#include <algorithm>

namespace tailgrad {
namespace {

constexpr size_t kMarkWithinBytes = 1 << 16;

// For CSV, the first row that fits wins.
constexpr Format kFormats[] = {
    {"Jaeger JSON", Content::kTraces, {"traceID", "spanID", "processes"}, nullptr, read_jaeger, cut_jaeger},
    // A collector writes logs and metrics to the same file.
    {"OTLP or Tempo JSON",
     Content::kTraces,
     {"resourceSpans", "resource_spans", "batches", "resourceLogs", "resourceMetrics"},
     nullptr,
     read_otlp,
     cut_otlp},
    {"Zipkin v2 JSON", Content::kTraces, {"traceId", "localEndpoint"}, nullptr, read_zipkin, cut_zipkin},
    {"Prometheus range replies",
     Content::kMetrics,
     {"resultType", "errorType", "metric"},
     nullptr,
     read_prometheus,
     cut_prometheus},
    {"Envoy or Istio access logs", Content::kTraces, {}, nullptr, read_access_log, cut_lines, is_access_log},
    {"HAProxy's HTTP log", Content::kTraces, {}, nullptr, read_haproxy_log, cut_lines, is_haproxy_log},
    {"Alibaba's call graphs", Content::kTraces, {}, is_call_graph_header, read_call_graph, cut_csv},
    {"CSV with the columns trace_id, span_id, parent_id, service, operation, start_us and duration_us (see "
     "--columns)",
     Content::kTraces,
     {},
     is_span_header,
     read_span_csv,
     cut_csv},
    {"CSV with the columns time, service and one a feature (see --columns)",
     Content::kMetrics,
     {},
     is_metric_header,
     read_metric_csv,
     cut_csv},
    {"Grafana's CSV", Content::kMetrics, {}, is_panel_header, read_metric_csv, cut_csv},
};

// Goes from quote to quote, so that a tag which is named like another format's key comes too late to count.
const Format* recognise_json(std::string_view start) {
  const size_t first = start.find_first_not_of(kSpace);
  if (first == kNowhere || (start[first] != '{' && start[first] != '[')) return nullptr;
  start = start.substr(first, kMarkWithinBytes);
  bool is_reply = false;
  for (size_t open = start.find('"'), close = 0; (close = start.find('"', open + 1)) != kNowhere;
       open = close) {
    const size_t next = start.find_first_not_of(kSpace, close + 1);
    const std::string_view key = start.substr(open + 1, close - open - 1);
    if (next == kNowhere || start[next] != ':' || key.empty()) continue;
    is_reply = is_reply || key == "data";
    for (const Format& format : kFormats) {
      if (std::ranges::contains(format.json_marks, key)) return &format;
    }
  }
  return is_reply ? &kFormats[0] : nullptr;  // Jaeger's, with no traces in it.
}

}  // namespace

const Format* recognise(std::string_view start, const ColumnNames& columns, CsvHeader& header) {
  const Format* json = recognise_json(start);
  if (json != nullptr && json->read != read_zipkin) return json;  // A log's lines may have a traceId too.
  for (const Format& format : kFormats) {
    if (format.is_start != nullptr && format.is_start(start)) return &format;
  }
  if (json != nullptr) return json;
  // A title may look like a panel's header, so that is tried last, by itself.
  const std::span<const Format> all(kFormats);
  for (const auto& formats : {all.first(all.size() - 1), all.last(1)}) {
    auto found = formats.end();
    const auto fits = [&](const CsvHeader& row) {
      found = std::ranges::find_if(formats, [&](const Format& format) {
        return format.is_header != nullptr && format.is_header(row);
      });
      return found != formats.end();
    };
    if (find_header(start, columns, fits, header)) return &*found;
  }
  return nullptr;
}

std::string readable_formats(Content content) {
  std::string names;
  for (const Format& format : kFormats) {
    if (format.content != content) continue;
    names += names.empty() ? "" : ", or ";
    names += format.name;
  }
  return names;
}

}  // namespace tailgrad
