#include "base/random.h"

#include <gtest/gtest.h>

namespace tailgrad {
namespace {

TEST(Random, KeysDependOnOrder) { EXPECT_NE(mix_keys(1, 2, 3), mix_keys(1, 3, 2)); }

TEST(Random, NormalDrawsHaveUnitVariance) {
  Random random(7);
  constexpr int kDraws = 100'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double draw = random.normal();
    sum += draw;
    squares += draw * draw;
  }
  EXPECT_NEAR(sum / kDraws, 0, 0.01);
  EXPECT_NEAR(squares / kDraws, 1, 0.02);
}

}  // namespace
}  // namespace tailgrad
