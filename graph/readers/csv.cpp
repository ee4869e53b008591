#include "graph/readers/csv.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "graph/readers/numbers.h"

namespace tailgrad {
namespace {

constexpr int kMaxTitleRows = 50;
constexpr int kSampledRows = 1000;
constexpr size_t kMaxHeaderBytes = 1 << 18;

bool is_space(char byte) { return byte == ' ' || byte == '\t'; }

std::string_view trim(const char* begin, const char* end) {
  while (begin < end && is_space(*begin)) ++begin;
  while (begin < end && is_space(end[-1])) --end;
  return {begin, end};
}

std::string key_of(std::string_view name) {
  std::string key;
  for (const unsigned char byte : name) {
    if (byte < 128 && std::isalnum(byte) != 0) key += static_cast<char>(std::tolower(byte));
  }
  return key;
}

// A column that had the new name already gives way.
void rename_columns(const ColumnNames& columns, CsvHeader& header) {
  header.renamed.assign(header.keys.size(), false);
  for (const auto& [wanted, given] : columns) {
    const auto is_given = [&, &given = given](const std::string& name) {
      return name == given || (!key_of(name).empty() && key_of(name) == key_of(given));
    };
    const size_t column = std::ranges::find_if(header.names, is_given) - header.names.begin();
    if (column == header.names.size()) continue;
    std::ranges::replace(header.keys, key_of(wanted), std::string());
    header.keys[column] = key_of(wanted);
    header.renamed[column] = true;
  }
}

// The decimal mark is the one that more numbers need.
void sample_rows(CsvRows& rows, CsvHeader& header) {
  std::vector<bool> has_number(header.names.size());
  header.holds_text.assign(header.names.size(), false);
  int lead_of_point = 0;
  for (int row = 0; row < kSampledRows && rows.next(); ++row) {
    if (header.is_filler(rows.cells())) continue;
    for (size_t column = 0; column < std::min(rows.cells().size(), header.names.size()); ++column) {
      if (is_blank(rows.cells()[column])) continue;
      const std::string_view cell = split_unit(rows.cells()[column]).number;
      const bool with_point = parse_number(cell, '.').has_value();
      const bool with_comma = parse_number(cell, ',').has_value();
      if (!header.keys[column].ends_with("id")) lead_of_point += int{with_point} - int{with_comma};
      has_number[column] = has_number[column] || with_point || with_comma;
      header.holds_text[column] = !has_number[column];
    }
  }
  if (lead_of_point != 0) header.decimal_mark = lead_of_point > 0 ? '.' : ',';
}

}  // namespace

CsvRows::CsvRows(std::string_view text, char separator)
    : begin_(text.data()),
      end_(begin_ + text.size()),
      at_(begin_),
      row_start_(begin_),
      window_(begin_),
      unscanned_(begin_),
      separator_(separator) {}

// The end of the text counts as a boundary, so this always finds one.
void CsvRows::scan_window() {
  size_t count = 0;
  while (count == 0) {
    window_ = unscanned_;
    const size_t size = std::min<size_t>(kWindow, end_ - window_);
    unscanned_ += size;
    count = find_boundaries({window_, size}, separator_, boundaries_.data());
    if (unscanned_ == end_) boundaries_[count++] = static_cast<uint16_t>(size);
  }
  next_boundary_ = boundaries_.data();
  boundaries_end_ = next_boundary_ + count;
}

inline const char* CsvRows::next_boundary() {
  if (next_boundary_ == boundaries_end_) [[unlikely]]
    scan_window();
  return window_ + *next_boundary_++;
}

// A cell that may have spaces or quotes around it. Leaves at_ on the boundary after it.
std::string_view CsvRows::take_untidy(const char* start) {
  const std::string_view cell = trim(start, at_);
  if (!cell.starts_with('"')) return cell;
  const char* quote = cell.data();
  const char* close = std::find(quote + 1, end_, '"');
  bool escapes = false;
  for (; end_ - close > 1 && close[1] == '"'; close = std::find(close + 2, end_, '"')) escapes = true;
  unclosed_ = close == end_;
  while (at_ < close) at_ = next_boundary();
  const std::string_view rest = unclosed_ ? "" : trim(close + 1, at_);
  if (!escapes && rest.empty()) return trim(quote + 1, close);
  std::string& text = unescaped_.emplace_back();
  for (const char* byte = quote + 1; byte < close; byte += *byte == '"' ? 2 : 1) text += *byte;
  text.append(rest).append(kPadding, '\0');
  return {text.data(), text.size() - kPadding};
}

bool CsvRows::next() {
  if (!unescaped_.empty()) unescaped_.clear();
  while (at_ < end_) {
    row_start_ = at_;
    size_t count = 0;
    size_t filled = 0;
    const char* start = at_;
    for (bool more = true; more;) {
      const char* stop = next_boundary();
      std::string_view cell(start, stop);
      // Spaces and tabs come before the quote in ASCII.
      const auto first = static_cast<uint8_t>(*start);
      const auto last = static_cast<uint8_t>(*(stop - int{start < stop}));
      if (std::min(first, last) <= '"') [[unlikely]] {
        at_ = stop;
        cell = take_untidy(start);
        stop = at_;
      }
      if (count == cells_.size()) [[unlikely]]
        cells_.resize(2 * count + 1);
      cells_[count++] = cell;
      filled += cell.size();
      more = stop < end_ && *stop == separator_;
      start = stop + 1;
    }
    at_ = start;
    cell_count_ = count;
    if (filled > 0) return true;
  }
  return false;
}

bool CsvHeader::has(std::string_view key) const { return std::ranges::contains(keys, key); }

int CsvHeader::find(std::initializer_list<std::string_view> wanted) const {
  for (const std::string_view key : wanted) {
    const auto found = std::ranges::find(keys, key);
    if (found == keys.end()) continue;
    const auto column = static_cast<int>(found - keys.begin());
    require(std::ranges::count(keys, key) == 1, "the header has the column '{}' twice", names[column]);
    return column;
  }
  return -1;
}

double CsvHeader::number(std::string_view cell, int column) const {
  if (decimal_mark != 0) {
    if (const auto value = parse_number(cell, decimal_mark)) return *value;
  }
  const auto with_point = parse_number(cell, '.');
  // Files with semicolons come from places that write 1.000 for a thousand.
  if (with_point && separator != ';' && !cell.contains(',')) return *with_point;
  const auto with_comma = parse_number(cell, ',');
  require(with_point || with_comma, "{} is '{:.40}', which is not a number", names[column], cell);
  require(!with_point || !with_comma || with_point == with_comma,
          "{} is '{}', which may have a decimal mark or a thousands mark: save the numbers without grouping, "
          "in a file with commas between cells",
          names[column], cell);
  return with_point ? *with_point : *with_comma;
}

bool CsvHeader::is_filler(std::span<const std::string_view> cells) const {
  if (cells[0].starts_with("# ") || (cells[0].starts_with('#') && cells.size() == 1)) return true;
  return cells.size() > 1 && keys.size() > 1 && cells[1] == names[1] && key_of(cells[0]) == key_of(names[0]);
}

bool find_header(std::string_view text, const ColumnNames& columns,
                 FunctionRef<bool(const CsvHeader&)> accept, CsvHeader& header) {
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvRows rows(text.substr(0, kMaxHeaderBytes), separator);
    for (int row = 0; row <= kMaxTitleRows && rows.next(); ++row) {
      header = {.separator = separator, .size = rows.row_end()};
      for (const std::string_view name : rows.cells()) {
        header.names.emplace_back(name);
        header.keys.push_back(key_of(name));
      }
      rename_columns(columns, header);
      if (!accept(header)) continue;
      if (text[header.size - 1] == '\r' && !text.substr(header.size).starts_with('\n'))
        header.line_end = '\r';
      sample_rows(rows, header);
      return true;
    }
  }
  return false;
}

size_t whole_rows(std::string_view text, const CsvHeader& header) {
  if (!text.contains('"')) return text.find_last_of("\n\r") + 1;
  // A quoted cell may hold line ends, so only parsing tells where the last row starts.
  CsvRows rows(text, header.separator);
  while (rows.next()) {
  }
  return rows.row_start();
}

int64_t count_lines(std::string_view text, const CsvHeader& header) {
  return static_cast<int64_t>(count_byte(text, header.line_end));
}

}  // namespace tailgrad
