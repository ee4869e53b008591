#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "graph/readers/boundaries.h"

namespace tailgrad {

// Parsers read in blocks, so this many bytes past the end of their text must be readable.
inline constexpr size_t kPadding = 64;

// Splits padded text into rows of trimmed cells, which are padded too. Lines end in LF, CRLF or CR, and
// quotes are RFC 4180's.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator);

  // Moves to the next row that has anything in it.
  bool next();

  std::span<const std::string_view> cells() const { return {cells_.data(), cell_count_}; }
  size_t row_start() const { return row_start_ - begin_; }
  size_t row_end() const { return std::min(at_, end_) - begin_; }
  // Whether the text ended inside a quoted cell.
  bool unclosed() const { return unclosed_; }

 private:
  static constexpr size_t kWindow = 4096;

  void scan_window();
  const char* next_boundary();
  std::string_view take_untidy(const char* start);

  const char* begin_;
  const char* end_;
  const char* at_;
  const char* row_start_;
  const char* window_;  // The text whose separators and line ends are in boundaries_.
  const char* unscanned_;
  std::array<uint16_t, kWindow + kBoundarySlack> boundaries_;
  const uint16_t* next_boundary_ = nullptr;
  const uint16_t* boundaries_end_ = nullptr;
  char separator_;
  bool unclosed_ = false;
  std::vector<std::string_view> cells_;
  size_t cell_count_ = 0;
  std::deque<std::string> unescaped_;
};

// Pairs of the name that a column is to be read by, and the name that the file gives it.
using ColumnNames = std::vector<std::pair<std::string, std::string>>;

// What the first rows of a CSV file say about the rest.
struct CsvHeader {
  char separator = ',';
  char line_end = '\n';
  char decimal_mark = 0;  // Zero if no number has shown it.
  size_t size = 0;        // Bytes up to the first row of data.
  std::vector<std::string> names;
  std::vector<std::string> keys;  // The names in lower case, with nothing but their letters and digits.
  std::vector<bool> renamed;      // By ColumnNames.
  std::vector<bool> holds_text;   // The column's first rows have words and no numbers.

  // The column that has the earliest of these keys, or -1. Fails if two have it.
  int find(std::initializer_list<std::string_view> wanted) const;
  bool has(std::string_view key) const;

  // Fails, naming the column, unless the cell is a number that reads one way.
  double number(std::span<const std::string_view> cells, int column) const {
    return number(cells[column], column);
  }
  double number(std::string_view cell, int column) const;

  // Whether a row that does not parse is a comment, or the header again where files were joined.
  bool is_filler(std::span<const std::string_view> cells) const;
};

// Tries each separator on the first rows until `accept` takes one for a header. Rows above it are a title.
bool find_header(std::string_view text, const ColumnNames& columns,
                 FunctionRef<bool(const CsvHeader&)> accept, CsvHeader& header);

// The length of the whole rows at the start of `text`.
size_t whole_rows(std::string_view text, const CsvHeader& header);

int64_t count_lines(std::string_view text, const CsvHeader& header);

}  // namespace tailgrad
