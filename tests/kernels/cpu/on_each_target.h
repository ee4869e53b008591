#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "base/threads.h"
#include "kernels/memory.h"

// These tests aim at the seams of the CPU kernels: vectors, tiles, blocks and the borders between threads.

namespace tailgrad {

// Runs `check` for each instruction set that this processor has, on one thread and on three.
inline void on_each_target(FunctionRef<void()> check) {
  set_checked_memory(true);
  const int64_t targets = hwy::SupportedTargets() & (HWY_AVX3 | HWY_AVX2 | HWY_SSSE3 | HWY_NEON);
  EXPECT_NE(targets, 0);
  for (int64_t left = targets; left != 0; left &= left - 1) {
    hwy::SetSupportedTargetsForTest(left & -left);
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(left & -left) << " on " << threads << " threads");
      set_thread_count(threads);
      check();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  set_thread_count(0);
  set_checked_memory(false);
}

inline std::vector<float> normals(Random& random, int64_t size) {
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(random.normal());
  return values;
}

// The tolerance is relative to the largest expected value.
inline testing::AssertionResult is_close(const std::vector<float>& actual,
                                         const std::vector<double>& expected, double tolerance = 1e-5) {
  double scale = 1;
  for (const double value : expected) scale = std::max(scale, std::abs(value));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual.at(i) - expected[i]) <= tolerance * scale) continue;
    return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace tailgrad
