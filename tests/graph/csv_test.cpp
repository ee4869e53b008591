#include "graph/readers/csv.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "base/random.h"

namespace tailgrad {
namespace {

using TextTable = std::vector<std::vector<std::string>>;

// A few cells are longer than what the reader scans at once.
std::string any_cell(Random& random) {
  const std::string_view letters = random.below(4) == 0 ? "ab ,\"\n\r\t\xc3" : "abc!";
  std::string cell(random.below(100) == 0 ? random.below(10'000) : random.below(6), 'x');
  for (size_t at = 1; at + 1 < cell.size(); ++at) cell[at] = letters[random.below(std::ssize(letters))];
  return cell;
}

std::string cell_as_saved(const std::string& cell, Random& random) {
  std::string saved;
  for (const char letter : cell) saved.append(letter == '"' ? 2 : 1, letter);
  if (cell.find_first_of(",\"\n\r") != std::string::npos || random.below(8) == 0) saved = '"' + saved + '"';
  return std::string(random.below(8) == 0 ? 1 : 0, ' ') + saved + (random.below(8) == 0 ? "\t" : "");
}

TEST(CsvRows, GiveBackAnyTableOnEachInstructionSet) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    TextTable table(1 + random.below(400));
    std::string text;
    for (std::vector<std::string>& row : table) {
      text += random.below(2) == 0 ? "\nfirst" : "\r\nfirst";
      row.emplace_back("first");
      for (int64_t left = random.below(40); left > 0; --left)
        text += ',' + cell_as_saved(row.emplace_back(any_cell(random)), random);
    }
    const size_t size = text.size();
    text.append(kPadding, ',');  // What follows the text must not count.
    for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
      hwy::SetSupportedTargetsForTest(left);
      TextTable read;
      for (CsvRows rows({text.data(), size}, ','); rows.next();)
        read.emplace_back(rows.cells().begin(), rows.cells().end());
      EXPECT_TRUE(read == table) << "seed " << seed << " on " << hwy::TargetName(left & -left);
      EXPECT_EQ(count_lines(text, {}), std::ranges::count(text, '\n'));
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace
}  // namespace tailgrad
