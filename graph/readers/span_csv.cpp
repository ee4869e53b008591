// A span to a row, under any of the usual column names, and Alibaba's call graphs.

#include <cmath>

#include "graph/readers/csv_piece.h"
#include "graph/readers/labels.h"
#include "graph/readers/span_text.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Keys = std::initializer_list<std::string_view>;

const Keys kTraceKeys = {"traceid", "contexttraceid", "tracetraceid", "trace"};
const Keys kSpanKeys = {"spanid", "contextspanid", "tracespanid", "span", "id"};
const Keys kParentKeys = {"parentid", "parentspanid", "traceparentid", "parentspan", "parent"};

constexpr double kNanosecond = 1e-3;
// What may follow the name of a column of times, with the microseconds in that unit.
constexpr std::pair<std::string_view, double> kUnits[] = {{"us", 1},
                                                          {"micros", 1},
                                                          {"microseconds", 1},
                                                          {"unixmicro", 1},
                                                          {"ns", kNanosecond},
                                                          {"nano", kNanosecond},
                                                          {"nanos", kNanosecond},
                                                          {"nanoseconds", kNanosecond},
                                                          {"unixnano", kNanosecond},
                                                          {"ms", 1e3},
                                                          {"millis", 1e3},
                                                          {"milliseconds", 1e3},
                                                          {"unixmilli", 1e3},
                                                          {"s", 1e6},
                                                          {"sec", 1e6},
                                                          {"seconds", 1e6},
                                                          {"", 0},
                                                          {"utc", 0}};

// The first `count` digits of a word, from 1 to 8. Anything else sets bits of `faults`.
inline uint64_t digits_in_word(const char* text, size_t count, uint64_t& faults) {
  uint64_t word = 0;
  std::memcpy(&word, text, 8);
  word = (word ^ 0x3030303030303030) << (64 - 8 * count);
  faults |= (word | (word + 0x7676767676767676)) & 0x8080808080808080;
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return static_cast<uint32_t>(word * 10'000 + (word >> 32));
}

// Up to 19 digits of a padded cell. Returns -1 for anything else.
[[gnu::always_inline]] inline int64_t parse_digits(std::string_view text) {
  if (text.empty() || text.size() > 19) return -1;
  uint64_t faults = 0;
  size_t at = (text.size() - 1) % 8 + 1;
  uint64_t value = digits_in_word(text.data(), at, faults);
  for (; at < text.size(); at += 8) value = value * 100'000'000 + digits_in_word(text.data() + at, 8, faults);
  return faults != 0 || value > INT64_MAX ? -1 : static_cast<int64_t>(value);
}

// pandas writes a column of whole numbers with gaps, as parent_id is, as 1.0, 2.0...
[[gnu::always_inline]] inline std::string_view id_in(const CsvHeader& header, Cells cells, int column) {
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

struct TimeColumn {
  int index = -1;
  double unit_us = 0;  // Zero if the name gives none.
};

// One that the user has named, or else the one with the finest unit.
TimeColumn time_column(const CsvHeader& header, Keys stems) {
  TimeColumn best;
  for (const auto& [suffix, unit_us] : kUnits) {
    for (const std::string_view stem : stems) {
      const int column = header.find({std::string(stem).append(suffix)});
      if (column >= 0 && (best.index < 0 || header.renamed[column])) best = {column, unit_us};
    }
  }
  return best;
}

int64_t rounded_count_in(const CsvHeader& header, Cells cells, TimeColumn column, bool is_time) {
  const std::string_view cell = cells[column.index];
  if (is_time) require_all_digits(header, cells, column.index, column.unit_us > 1 ? 13 : 15);
  const double value = header.number(cells, column.index) * column.unit_us;
  require(std::abs(value) <= kMaxTimeUs, "{} is '{:.40}', which is not a time in {}seconds",
          header.names[column.index], cell,
          column.unit_us < 1      ? "nano"
          : column.unit_us == 1   ? "micro"
          : column.unit_us == 1e3 ? "milli"
                                  : "");
  return std::llround(value);
}

// Whole numbers stay exact. pandas may have added .0 to them.
[[gnu::always_inline]] inline int64_t count_in(const CsvHeader& header, Cells cells, TimeColumn column,
                                               bool is_time) {
  std::string_view cell = cells[column.index];
  const bool negative = cell.starts_with('-');
  cell.remove_prefix(size_t{negative});
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  const int64_t whole = parse_digits(cell);
  const int64_t sign = negative ? -1 : 1;
  if (column.unit_us == 1 && whole >= 0 && whole <= kMaxTimeUs) return sign * whole;
  if (column.unit_us == 1e3 && whole >= 0 && whole <= kMaxTimeUs / 1000) return sign * whole * 1000;
  if (column.unit_us == kNanosecond && whole >= 0 && whole / 1000 <= kMaxTimeUs) return sign * (whole / 1000);
  return rounded_count_in(header, cells, column, is_time);
}

class SpanTimes {
 public:
  explicit SpanTimes(const CsvHeader& header)
      : header_(header),
        start_(time_column(header, {"start", "starttime", "starttimestamp", "timestamp", "time", "begin"})),
        end_(time_column(header, {"end", "endtime", "endtimestamp", "finish", "finishtime"})),
        duration_(time_column(header, {"duration", "latency", "elapsed", "elapsedtime", "responsetime"})) {
    if (start_.index < 0) required_column(header, "start_us", {});
    if (duration_.index < 0 && end_.index < 0) required_column(header, "duration_us", {});
    if (duration_.unit_us != 0 && (end_.index < 0 || !header.renamed[end_.index])) end_ = {};
  }

  int last_column() const { return std::max({start_.index, end_.index, duration_.index}); }

  void read(Cells cells, Span& span) const {
    TimeColumn start = start_;
    span.start_us = instant_in(cells, start);
    if (TimeColumn end = end_; end.index >= 0) {
      span.duration_us = instant_in(cells, end) - span.start_us;
    } else if (duration_.unit_us != 0) {
      span.duration_us = count_in(header_, cells, duration_, false);
    } else if (const std::string_view cell = cells[duration_.index]; !is_number(cell)) {
      span.duration_us = parse_duration(cell);
    } else {
      // Jaeger and Zipkin count both in microseconds. Elsewhere the two units often differ.
      require(start.unit_us == 1,
              "the column '{0}' has no unit: give it one with --columns 'duration_ms={0}', or _s, _us or _ns",
              header_.names[duration_.index]);
      span.duration_us = count_in(header_, cells, {duration_.index, 1}, false);
    }
  }

 private:
  // A count since 1970 shows its unit by its size, and `column` is told of it.
  int64_t instant_in(Cells cells, TimeColumn& column) const {
    if (column.unit_us == 0) {
      const int64_t whole = parse_digits(cells[column.index]);
      if (whole < 0 && !is_number(cells[column.index])) return parse_time(cells[column.index]);
      const double count = whole >= 0 ? static_cast<double>(whole) : header_.number(cells, column.index);
      require(count >= 1e8,
              "the column '{0}' has no unit and does not count from 1970: give it one with --columns "
              "'{1}_ms={0}', or _s, _us or _ns",
              header_.names[column.index], column.index == start_.index ? "start" : "end");
      column.unit_us = unit_of_count(count);
    }
    return count_in(header_, cells, column, true);
  }

  const CsvHeader& header_;
  TimeColumn start_;
  TimeColumn end_;
  TimeColumn duration_;
};

// The columns that stand for tags, each with the tag's key.
std::vector<std::pair<size_t, std::string_view>> tag_columns(const CsvHeader& header,
                                                             const Workspace& workspace) {
  constexpr Tag kSpellings[] = {
      {"kind", "span.kind"},   {"spankind", "span.kind"},        {"samplerate", "sampler.param"},
      {"route", "http.route"}, {"httproute", "http.route"},      {"url", "http.url"},
      {"httpurl", "http.url"}, {"tracestate", "w3c.tracestate"}, {"podname", "pod"}};
  std::vector<std::pair<size_t, std::string_view>> columns;
  for (size_t column = 0; column < header.keys.size(); ++column) {
    const Tag* known = std::ranges::find(kSpellings, header.keys[column], &Tag::key);
    const std::string_view usual = known != std::end(kSpellings) ? known->value : header.keys[column];
    for (const std::string_view key : {std::string_view(header.names[column]), usual}) {
      if (tag_matters(key, workspace)) columns.emplace_back(column, key);
    }
  }
  return columns;
}

inline bool is_unrecorded(std::string_view name) {
  return is_blank(name) || name == "(?)" || name == "UNKNOWN" || name == "UNAVAILABLE" || name == "USER";
}

}  // namespace

// Loose, so that a header that lacks a column gets an error that names it.
bool is_span_header(const CsvHeader& header) {
  const auto has = [&](Keys keys) {
    return int{std::ranges::any_of(keys, [&](std::string_view key) { return header.has(key); })};
  };
  return has(kTraceKeys) + has(kSpanKeys) + has(kParentKeys) >= (has({"traceid", "spanid"}) == 1 ? 2 : 3);
}

int64_t read_span_csv(const Piece& piece, Workspace& workspace) {
  const CsvHeader& header = *piece.header;
  const int trace = required_column(header, "trace_id", kTraceKeys);
  const int id = required_column(header, "span_id", kSpanKeys);
  const int parent = required_column(header, "parent_id", kParentKeys);
  const auto [service, is_pod] = service_column(header);
  if (service < 0) required_column(header, "service", {});
  const int operation =
      required_column(header, "operation", {"operation", "operationname", "spanname", "name", "endpoint"});
  const SpanTimes times(header);
  const auto tagged = tag_columns(header, workspace);

  SpanTable& table = workspace.spans;
  const int64_t before = table.size();
  Tags tags;
  const size_t needed = 1 + std::max({trace, id, parent, service, operation, times.last_column()});
  for_each_row(piece, needed, [&, service = service, is_pod = is_pod](Cells cells) {
    require(!cells[trace].empty() && !cells[id].empty(), "trace_id or span_id is empty");
    const bool is_root = is_blank(cells[parent]) || cells[parent] == "root" || cells[parent] == "-1";
    Span span{span_id(id_in(header, cells, id)), is_root ? kNoParent : span_id(id_in(header, cells, parent))};
    times.read(cells, span);
    const std::string_view trace_id = id_in(header, cells, trace);
    const std::string_view name = is_pod ? workload_of(cells[service]) : cells[service];
    if (tagged.empty()) {
      span.operation = table.operation(name, cells[operation]);
      return table.add(trace_id, span);
    }
    tags.clear();
    for (const auto& [column, key] : tagged) {
      if (column < cells.size() && !is_blank(cells[column])) tags.push_back({key, cells[column]});
    }
    add_span({trace_id, name, cells[operation], span, tags}, workspace);
  });
  return table.size() - before;
}

bool is_call_graph_header(const CsvHeader& header) { return header.has("rpcid") && header.has("traceid"); }

// Times are milliseconds from the start of the recording. In 2021 the callee's row has a negative rt.
int64_t read_call_graph(const Piece& piece, Workspace& workspace) {
  const CsvHeader& header = *piece.header;
  const auto column = [&](std::string_view name) { return required_column(header, name, {name}); };
  const int trace = column("traceid");
  const int id = column("rpcid");
  const int time = column("timestamp");
  const int caller = column("um");
  const int callee = column("dm");
  const int type = column("rpctype");
  const int interface = column("interface");
  const int rt = column("rt");

  int64_t count = 0;
  for_each_row(piece, 1 + std::max({trace, id, time, caller, callee, type, interface, rt}), [&](Cells cells) {
    require(!cells[trace].empty() && !cells[id].empty(), "traceid or rpcid is empty");
    const int64_t start_us = count_in(header, cells, {time, 1e3}, true);
    const int64_t duration_us =
        is_blank(cells[rt]) ? -1 : std::abs(count_in(header, cells, {rt, 1e3}, false));
    const bool known = !is_unrecorded(cells[callee]);
    const auto [service, operation] = workspace.spans.keys_of(
        known ? cells[callee] : kUnknownService, cells[is_blank(cells[interface]) ? type : interface]);
    workspace.call_rows.add(cells[trace], cells[id],
                            {known ? service : 0, operation, start_us, duration_us,
                             !is_unrecorded(cells[caller]), cells[type] == "mq"});
    ++count;
  });
  return count;
}

std::optional<Cut> cut_csv(const Piece& piece) {
  const size_t end = whole_rows(piece.text, *piece.header);
  return end == 0 ? std::nullopt : std::optional(Cut{end, end});
}

}  // namespace tailgrad
