#include <gtest/gtest.h>

#include "bench/ladder/checked.h"
#include "bench/ladder/cuda.cu"  // NOLINT(bugprone-suspicious-include): the harness compiles it as C++

namespace tailgrad {
namespace {

TEST(Ladder, EachCudaRungAgreesWithTheCpu) {
  Random random(1);
  EdgeList edges;
  for (int32_t edge = 0; edge < 200; ++edge) {
    edges.sources.push_back(static_cast<int32_t>(random.below(30)));
    edges.targets.push_back(edge < 100 ? 7 : static_cast<int32_t>(random.below(25)));
  }
  for (const int64_t width : {5, 64}) {
    const Tensor x = Tensor::normal({30, width}, 1, random, {.device = Device::cuda});
    for (const ladder::Rung& rung : ladder::kCudaRungs) EXPECT_NO_THROW(ladder::checked(rung, x, edges));
    EXPECT_THROW(ladder::checked({"nothing", [](const ladder::Sum&) {}}, x, edges), Error);
  }
}

}  // namespace
}  // namespace tailgrad
