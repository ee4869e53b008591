#include "base/threads.h"

#include <gmock/gmock.h>

#include <vector>

#include "base/error.h"

namespace tailgrad {
namespace {

TEST(Threads, EveryItemIsVisitedOnce) {
  set_thread_count(3);
  std::vector<int> visits(1000);
  parallel_for(1000, 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_THAT(visits, testing::Each(1));
}

TEST(Threads, NestedLoopsStayOnOneThread) {
  set_thread_count(2);
  parallel_parts(2, [](int) { EXPECT_EQ(thread_count(), 1); });
}

TEST(Threads, TheLowestPartsErrorComesOut) {
  set_thread_count(2);
  EXPECT_THAT([] { parallel_parts(4, [](int part) { require(part == 0, "part {}", part); }); },
              testing::ThrowsMessage<Error>("part 1"));
}

}  // namespace
}  // namespace tailgrad
