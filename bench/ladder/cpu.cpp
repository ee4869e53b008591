#include <algorithm>

#include "bench/ladder/rungs.h"

namespace tailgrad::ladder {
namespace {

void scatter(const Sum& sum) {
  const auto& [reduction, csr, width, x, weights, out, winners] = sum.kernel;
  std::fill_n(out.data, csr.rows * width, 0);
  for (int32_t edge = 0; edge < csr.edges; ++edge) {
    for (int64_t i = 0; i < width; ++i)
      out.data[sum.targets[edge] * width + i] += x[sum.sources[edge] * width + i];
  }
}

void gather(const Sum& sum) {
  const auto& [reduction, csr, width, x, weights, out, winners] = sum.kernel;
  for (int32_t row = 0; row < csr.rows; ++row) {
    std::fill_n(out.data + row * width, width, 0);
    for (int32_t position = csr.offsets[row]; position < csr.offsets[row + 1]; ++position) {
      for (int64_t i = 0; i < width; ++i) out.data[row * width + i] += x[csr.columns[position] * width + i];
    }
  }
}

template <int kStrip>
void gather_strip(const Aggregate<float>& in, int32_t row, int64_t column) {
  std::array<float, kStrip> sums{};
  for (int32_t position = in.csr.offsets[row]; position < in.csr.offsets[row + 1]; ++position) {
    const float* source = in.x + in.csr.columns[position] * in.width + column;
#pragma GCC unroll 32
    for (int i = 0; i < kStrip; ++i) sums[i] += source[i];
  }
#pragma GCC unroll 32
  for (int i = 0; i < kStrip; ++i) in.out.data[row * in.width + column + i] = sums[i];
}

void gather_in_registers(const Sum& sum) {
  const Aggregate<float> in = sum.kernel;
  for (int32_t row = 0; row < in.csr.rows; ++row) {
    int64_t column = 0;
    for (; column + 32 <= in.width; column += 32) gather_strip<32>(in, row, column);
    for (; column < in.width; ++column) gather_strip<1>(in, row, column);
  }
}

}  // namespace

const std::array<Rung, 4> kCpuRungs{{{"scatter", scatter},
                                     {"gather", gather},
                                     {"gather into registers", gather_in_registers},
                                     {"shipped", [](const Sum& sum) { sum.kernel.cpu(); }}}};

}  // namespace tailgrad::ladder
