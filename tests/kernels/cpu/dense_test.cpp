#include <array>

#include "kernels/gather.h"
#include "kernels/gemm.h"
#include "kernels/map.h"
#include "kernels/reduce.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace tailgrad {
namespace {

void check_product(int64_t m, int64_t n, int64_t k, bool transpose_a, bool transpose_b) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", transposed " << transpose_a
                                  << transpose_b);
  Random random(mix_keys(m, n, k));
  const auto a = normals(random, m * k);
  auto b = normals(random, k * n);
  // As in a layer, so that the sums have the same scale at every depth.
  for (float& weight : b) weight /= std::sqrt(static_cast<float>(k));
  const auto bias = normals(random, n);
  std::vector<double> activated(m * n);
  std::vector<double> added(m * n);
  for (int64_t at = 0; at < m * n; ++at) {
    const int64_t i = at / n;
    const int64_t j = at % n;
    double sum = 0;
    for (int64_t l = 0; l < k; ++l) {
      sum += double{a[transpose_a ? l * m + i : i * k + l]} * b[transpose_b ? j * k + l : l * n + j];
    }
    activated[at] = std::max(sum + bias[j], 0.0);
    added[at] = activated[at] + sum;
  }
  on_each_target([&] {
    std::vector<float> out(m * n, NAN);
    Gemm<float>{m, n, k, a.data(), transpose_a, b.data(), transpose_b, {out.data()}, bias.data(), true}.cpu();
    EXPECT_TRUE(is_close(out, activated));
    Gemm<float>{m, n, k, a.data(), transpose_a, b.data(), transpose_b, {out.data(), true}}.cpu();
    EXPECT_TRUE(is_close(out, added));
  });
}

TEST(Gemm, MatchesThePlainSumAcrossTilesAndBlocks) {
  const std::vector<std::array<int64_t, 3>> shapes{
      {1, 1, 1},     {3, 5, 0},     {0, 4, 4},      {15, 17, 3},    {13, 9, 2},    {20, 20, 6},
      {23, 48, 16},  {611, 64, 33}, {29, 301, 270}, {140, 19, 270}, {7, 32, 9001}, {300, 1, 70},
      {70, 3, 1000}, {1, 130, 37},  {1, 1, 5000},   {500, 3, 64}};
  for (const auto& [m, n, k] : shapes) {
    for (int way = 0; way < 4; ++way) check_product(m, n, k, way / 2 == 1, way % 2 == 1);
  }
}

TEST(Map, ReadsAndWritesTransposes) {
  constexpr int64_t kRows = 403;
  constexpr int64_t kColumns = 517;
  Random random(1);
  const auto x = normals(random, kRows * kColumns);
  std::vector<double> transposed(x.size());
  for (int64_t at = 0; at < std::ssize(x); ++at) transposed[at % kColumns * kRows + at / kColumns] = x[at];
  on_each_target([&] {
    std::vector<float> read(x.size(), NAN);
    Map<float>{.formula = Formula::copy,
               .extents = {1, 1, kColumns, kRows},
               .out = {read.data()},
               .a = {x.data(), {0, 0, 1, kColumns}},
               .out_strides = {0, 0, kRows, 1}}
        .cpu();
    EXPECT_TRUE(is_close(read, transposed, 0));
    std::vector<float> written(x.size(), 0);
    Map<float>{.formula = Formula::copy,
               .extents = {1, 1, kRows, kColumns},
               .out = {written.data(), true},
               .a = {x.data(), {0, 0, kColumns, 1}},
               .out_strides = {0, 0, 1, kRows}}
        .cpu();
    EXPECT_TRUE(is_close(written, transposed, 0));
  });
}

// `a` and `out` are the first columns of wider matrices, whose other columns must stay as they are.
void check_short_rows(int64_t width, Axes b_strides, int64_t out_stride, Formula formula) {
  constexpr int64_t kRows = 1100;
  Random random(width);
  const auto a = normals(random, kRows * (width + 2) - 2);
  const auto b = normals(random, (kRows - 1) * b_strides[2] + (width - 1) * b_strides[3] + 1);
  const auto before = normals(random, (kRows - 1) * out_stride + width);
  std::vector<double> expected(before.begin(), before.end());
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float factor = formula == Formula::copy ? 1 : b[row * b_strides[2] + i * b_strides[3]];
      expected[row * out_stride + i] += a[row * (width + 2) + i] * factor;
    }
  }
  on_each_target([&] {
    std::vector<float> out = before;
    Map<float>{.formula = formula,
               .extents = {1, 1, kRows, width},
               .out = {out.data(), true},
               .a = {a.data(), {0, 0, width + 2, 1}},
               .b = {b.data(), b_strides},
               .out_strides = {0, 0, out_stride, 1}}
        .cpu();
    EXPECT_TRUE(is_close(out, expected)) << "width " << width;
  });
}

TEST(Map, ShortRowsAreSlicedAndBroadcast) {
  for (const int64_t width : {1, 2, 3, 6, 9, 15, 31}) {
    check_short_rows(width, {0, 0, 0, 1}, width, Formula::multiply);
    check_short_rows(width, {0, 0, 1, 0}, width + 1, Formula::multiply);
    check_short_rows(width, {0, 0, width, 1}, width, Formula::multiply);
    check_short_rows(width, {0, 0, width, 1}, width + 3, Formula::copy);
  }
}

TEST(Gather, CopiesRowsOfEveryWidth) {
  const std::vector<int32_t> ids{2, 0, 2, 1};
  for (int64_t width = 1; width <= 33; ++width) {
    Random random(width);
    const auto table = normals(random, 3 * width);
    std::vector<double> expected;
    for (const int32_t id : ids) expected.append_range(std::span(table).subspan(id * width, width));
    on_each_target([&] {
      std::vector<float> out(expected.size(), NAN);
      Gather<float>{std::ssize(ids), width, table.data(), ids.data(), out.data()}.cpu();
      EXPECT_TRUE(is_close(out, expected, 0)) << "width " << width;
    });
  }
}

// Added one after another, these tenths would be off by a hundredth of their sum.
TEST(Reduce, LongSumsKeepTheirDigits) {
  constexpr int64_t kCount = 1'000'003;
  const std::vector<float> tenths(kCount * 3, 0.1F);
  on_each_target([&] {
    for (const int64_t inner : {1, 3}) {
      std::vector<float> sums(inner, NAN);
      Reduce<float>{Reduction::sum, 1, kCount, inner, tenths.data(), {sums.data()}}.cpu();
      EXPECT_TRUE(is_close(sums, std::vector<double>(inner, kCount * 0.1), 3e-6));
    }
  });
}

}  // namespace
}  // namespace tailgrad
