// Spans and metrics in tailgrad's own columns.

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/readers/format.h"
#include "graph/readers/labels.h"
#include "graph/readers/numbers.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Cells = std::span<const std::string_view>;

// Calls read_row(cells) with at least `needed` cells, and gives any error its line.
template <class ReadRow>
void for_each_row(const Piece& piece, size_t needed, const ReadRow& read_row) {
  const CsvHeader& header = *piece.header;
  const bool all_utf8 = simdjson::validate_utf8(piece.text);
  const size_t width = header.names.size();
  for (CsvRows rows(piece.text, header.separator); rows.next();) {
    const Cells cells = rows.cells();
    try {
      require(!rows.unclosed(), "a quote is never closed");
      require(all_utf8 || std::ranges::all_of(cells, [](auto cell) { return simdjson::validate_utf8(cell); }),
              "the text is not UTF-8: save the file as CSV UTF-8");
      const bool overfull =
          cells.size() > width && !std::ranges::all_of(cells.subspan(width), &std::string_view::empty);
      require(cells.size() >= needed && !overfull, "the row has {} cells and the header has {}: {}",
              cells.size(), width, overfull ? "is a cell missing its quotes?" : "is the file cut off?");
      read_row(cells);
    } catch (const Error& error) {
      if (!rows.unclosed() && header.is_filler(cells)) continue;
      const int64_t line = piece.first_line + count_lines(piece.text.substr(0, rows.row_start()), header);
      fail("line {}: {}", line, error.what());
    }
  }
}

// Up to 16 digits, eight at a time. Returns -1 for anything else.
int64_t parse_digits(std::string_view text) {
  if (text.empty() || text.size() > 16) return -1;
  int64_t value = 0;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), 8);
    word ^= 0x3030303030303030;
    if (((word | (word + 0x7676767676767676)) & 0x8080808080808080) != 0) return -1;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    value = value * 100'000'000 + static_cast<uint32_t>(word * 10'000 + (word >> 32));
  }
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return -1;
    value = value * 10 + (digit - '0');
  }
  return value;
}

// A spreadsheet saves a long number as it shows it, such as 1.66114E+15.
void require_all_digits(const CsvHeader& header, Cells cells, int column, int digits) {
  const std::string_view cell = cells[column];
  const size_t exponent = std::min(cell.find("E+"), cell.find("e+"));
  if (exponent == std::string_view::npos || std::cmp_greater(exponent, digits)) return;
  if (!parse_number(cell, '.') && !parse_number(cell, ',')) return;
  fail("{} is '{}': a spreadsheet has rounded it, so format the column as text and export it again",
       header.names[column], cell);
}

int64_t microseconds_in(const CsvHeader& header, Cells cells, int column, bool is_time) {
  if (const int64_t value = parse_digits(cells[column]); value >= 0 && value <= kMaxTimeUs) return value;
  if (is_time) require_all_digits(header, cells, column, 15);
  const double value = header.number(cells, column);
  require(std::abs(value) <= kMaxTimeUs, "{} is '{:.40}', which is not a time in microseconds",
          header.names[column], cells[column]);
  return std::llround(value);
}

// pandas writes a column of whole numbers with gaps, as parent_id is, as 1.0, 2.0...
std::string_view id_in(const CsvHeader& header, Cells cells, int column) {
  std::string_view id = cells[column];
  const size_t size = id.size();
  if (size > 2 && id[size - 1] == '0' && (id[size - 2] == '.' || id[size - 2] == ',') &&
      parse_digits(id.substr(0, size - 2)) >= 0) {
    id.remove_suffix(2);
  } else if (size > 4 && (id[size - 3] == '+' || id[size - 4] == '+')) {
    require_all_digits(header, cells, column, 17);
  }
  return id;
}

int required_column(const CsvHeader& header, std::string_view name,
                    std::initializer_list<std::string_view> keys) {
  const int column = header.find(keys);
  require(column >= 0, "the header has no column '{}'", name);
  return column;
}

Origin origin_in(const CsvHeader& header, Cells cells, std::string_view replica_attribute) {
  OriginTags tags(replica_attribute);
  for (size_t column = 0; column < std::min(cells.size(), header.keys.size()); ++column) {
    const std::string_view key = header.keys[column];
    if (is_blank(cells[column])) continue;
    tags.add(header.names[column], cells[column]);
    tags.add(key == "kind" || key == "spankind" ? "span.kind"
             : key == "samplerate"              ? "sampler.param"
                                                : key,
             cells[column]);
  }
  return tags.origin();
}

int service_column(const CsvHeader& header) {
  return required_column(header, "service", {"service", "servicename"});
}

}  // namespace

// Loose, so that a header that lacks a column gets an error that names it.
bool is_span_header(const CsvHeader& header) {
  return int{header.has("traceid")} + int{header.has("spanid")} + int{header.has("parentid")} >= 2;
}

int64_t read_span_csv(const Piece& piece, Workspace& workspace) {
  const CsvHeader& header = *piece.header;
  const int trace = required_column(header, "trace_id", {"traceid"});
  const int id = required_column(header, "span_id", {"spanid"});
  const int parent = required_column(header, "parent_id", {"parentid", "parentspanid"});
  const int service = service_column(header);
  const int operation = required_column(header, "operation", {"operation", "operationname"});
  const int start = required_column(header, "start_us", {"startus"});
  const int duration = required_column(header, "duration_us", {"durationus"});

  SpanTable& table = workspace.spans;
  const auto operation_in = [&](Cells cells) {
    if (!workspace.replica_attribute) return table.operation(cells[service], cells[operation]);
    return table.operation(cells[service], cells[operation],
                           origin_in(header, cells, *workspace.replica_attribute));
  };
  const int64_t before = table.size();
  for_each_row(
      piece, 1 + std::max({trace, id, parent, service, operation, start, duration}), [&](Cells cells) {
        require(!cells[trace].empty() && !cells[id].empty(), "trace_id or span_id is empty");
        const int64_t start_us = microseconds_in(header, cells, start, true);
        const int64_t duration_us = microseconds_in(header, cells, duration, false);
        const bool is_root = is_blank(cells[parent]) || cells[parent] == "root" || cells[parent] == "-1";
        table.add(id_in(header, cells, trace), {span_id(id_in(header, cells, id)),
                                                is_root ? kNoParent : span_id(id_in(header, cells, parent)),
                                                operation_in(cells), start_us, duration_us, false});
      });
  return table.size() - before;
}

bool is_metric_header(const CsvHeader& header) {
  return (header.has("time") || header.has("timestamp")) &&
         (header.has("service") || header.has("servicename"));
}

int64_t read_metric_csv(const Piece& piece, Workspace& workspace) {
  const CsvHeader& header = *piece.header;
  const int time = required_column(header, "time", {"time", "timestamp"});
  const int service = service_column(header);
  const int instance = header.find({"instance", "pod"});
  std::vector<int> features;
  std::vector<std::string> names;
  for (int column = 0; column < std::ssize(header.names); ++column) {
    std::string name = header.names[column];
    const std::string& key = header.keys[column];
    const bool is_feature = !name.empty() && key != "unnamed0" && key != "index" && key != "timestamp";
    if (!is_feature || header.holds_text[column] || column == time || column == service || column == instance)
      continue;
    for (char& letter : name)
      letter = letter == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    require(simdjson::validate_utf8(name), "the header is not UTF-8: save the file as CSV UTF-8");
    require(std::ranges::find(names, name) == names.end(), "the header has the column '{}' twice", name);
    features.push_back(column);
    names.push_back(name);
  }
  require(!features.empty(), "no column beside time and service holds numbers");

  int64_t samples = 0;
  Numbering sources;
  std::vector<std::vector<MetricSeries::Sample>*> series;  // By source, then feature.
  std::string time_text;                                   // Rows tend to share it, and dates parse slowly.
  int64_t time_us = 0;
  for_each_row(piece, 1 + std::max({time, service, instance, features.back()}), [&](Cells cells) {
    if (time_text.empty() || cells[time] != time_text) {
      require_all_digits(header, cells, time, 10);
      const bool is_count = parse_number(cells[time], '.') || parse_number(cells[time], ',');
      time_us = is_count ? time_from_count(header.number(cells, time)) : parse_time(cells[time]);
      time_text = cells[time];
    }
    require(!cells[service].empty(), "service is empty");
    const std::string_view pod = instance < 0 ? "" : cells[instance];
    const auto source = sources.add(hash_text(pod, hash_text(cells[service])));
    for (size_t feature = 0; source.is_new && feature < features.size(); ++feature) {
      const std::string name(
          find_service(cells[service], workspace.traced_services).value_or(cells[service]));
      series.push_back(&workspace.metrics[{name, names[feature], std::string(pod)}]);
    }
    for (size_t feature = 0; feature < features.size(); ++feature) {
      const double value = is_blank(cells[features[feature]]) ? NAN : header.number(cells, features[feature]);
      series[source.number * features.size() + feature]->push_back({time_us, value});
      ++samples;
    }
  });
  return samples;
}

std::optional<Cut> cut_csv(const Piece& piece) {
  const size_t end = whole_rows(piece.text, *piece.header);
  return end == 0 ? std::nullopt : std::optional(Cut{end, end});
}

}  // namespace tailgrad
