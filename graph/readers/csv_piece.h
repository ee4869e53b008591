#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/error.h"
#include "graph/readers/format.h"
#include "graph/readers/numbers.h"

// Shared by the readers of CSV formats.
namespace tailgrad {

using Cells = std::span<const std::string_view>;

// Calls read_row(cells) with at least `needed` cells, and gives any error its line.
template <class ReadRow>
void for_each_row(const Piece& piece, size_t needed, const ReadRow& read_row) {
  const CsvHeader& header = *piece.header;
  const bool all_utf8 = is_utf8(piece.text);
  const size_t width = header.names.size();
  for (CsvRows rows(piece.text, header.separator); rows.next();) {
    const Cells cells = rows.cells();
    try {
      require(!rows.unclosed(), "a quote is never closed");
      require(all_utf8 || std::ranges::all_of(cells, is_utf8),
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

// A spreadsheet saves a long number as it shows it, such as 1.66114E+15.
inline void require_all_digits(const CsvHeader& header, Cells cells, int column, int digits) {
  const std::string_view cell = cells[column];
  const size_t exponent = std::min(cell.find("E+"), cell.find("e+"));
  if (exponent == std::string_view::npos || std::cmp_greater(exponent, digits)) return;
  if (!is_number(cell)) return;
  fail("{} is '{}': a spreadsheet has rounded it, so format the column as text and export it again",
       header.names[column], cell);
}

// `name` is what --columns calls it.
inline int required_column(const CsvHeader& header, std::string_view name,
                           std::initializer_list<std::string_view> keys) {
  const int column = header.find(keys);
  require(column >= 0, "the header has no column '{0}': say which it is with --columns {0}=NAME", name);
  return column;
}

}  // namespace tailgrad
