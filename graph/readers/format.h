#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/access_log.h"
#include "graph/call_rows.h"
#include "graph/metric_table.h"
#include "graph/readers/csv.h"
#include "graph/span_table.h"

// A new format is one reader, declared here, and one row of the table in format.cpp.
namespace tailgrad {

inline constexpr size_t kNowhere = std::string_view::npos;
inline constexpr std::string_view kSpace = " \t\r\n";

enum class Content : uint8_t { kTraces, kMetrics };

// A whole file, or a part of one that can be read by itself. Pieces are read on all threads, in any order.
struct Piece {
  std::string_view file;
  std::string_view text;  // Followed by kPadding bytes.
  const CsvHeader* header = nullptr;
  int64_t first_line = 1;  // Counted for CSV only.
};

struct JsonParser;
class TracedServices;

// One thread's share of a read.
struct Workspace {
  SpanTable spans;
  AccessLog access_log;
  CallRows call_rows;
  MetricTable metrics;
  const TracedServices* services = nullptr;
  std::optional<std::string_view> replica_attribute;  // Spans get origins only if it is set, if only to "".
  std::shared_ptr<JsonParser> json_parser;
};

// Splits text in two pieces: text[0, end) + closer, and opener + text[resume, ...).
struct Cut {
  size_t end;
  size_t resume;
  std::string_view closer;
  std::string_view opener;
};

struct Format {
  std::string_view name;
  Content content;
  // JSON is known by the earliest of these keys in it, and CSV by its header.
  std::array<std::string_view, 5> json_marks;
  bool (*is_header)(const CsvHeader&) = nullptr;
  // Returns how many spans or samples it read.
  int64_t (*read)(const Piece&, Workspace&) = nullptr;
  // The last place where the text can be cut. Null if files are read whole.
  std::optional<Cut> (*cut)(const Piece&) = nullptr;
  // For a format that is neither one JSON document nor CSV.
  bool (*is_start)(std::string_view) = nullptr;
};

// The format of a file that starts with this padded text, or null. Fills `header` for CSV.
const Format* recognise(std::string_view start, const ColumnNames& columns, CsvHeader& header);

// The formats that can be read, for messages.
std::string readable_formats(Content content);

bool is_utf8(std::string_view text);

int64_t read_jaeger(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_jaeger(const Piece& piece);

int64_t read_otlp(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_otlp(const Piece& piece);

int64_t read_zipkin(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_zipkin(const Piece& piece);

bool is_access_log(std::string_view start);
int64_t read_access_log(const Piece& piece, Workspace& workspace);
bool is_haproxy_log(std::string_view start);
int64_t read_haproxy_log(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_lines(const Piece& piece);

int64_t read_prometheus(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_prometheus(const Piece& piece);

bool is_span_header(const CsvHeader& header);
int64_t read_span_csv(const Piece& piece, Workspace& workspace);
bool is_call_graph_header(const CsvHeader& header);
int64_t read_call_graph(const Piece& piece, Workspace& workspace);
bool is_metric_header(const CsvHeader& header);
bool is_panel_header(const CsvHeader& header);
int64_t read_metric_csv(const Piece& piece, Workspace& workspace);
std::optional<Cut> cut_csv(const Piece& piece);

}  // namespace tailgrad
