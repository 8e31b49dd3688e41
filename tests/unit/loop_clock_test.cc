#include "loopcore/probe/loop_clock.h"

#include <gtest/gtest.h>

#include <thread>

namespace loopcore {
namespace {

using namespace std::chrono_literals;

TEST(LoopClock, StaysBetweenTwoRealReadingsAndNeverGoesBack) {
  LoopClock clock;
  Instant last;
  Nanos worst{};
  for (int burst = 0; burst < 20; ++burst) {
    std::this_thread::sleep_for(burst % 4 * 3ms);
    for (const Instant end = now() + 5ms; last < end;) {
      const Instant before = now();
      const Instant read = clock.now();
      worst = std::max({worst, before - read, read - now()});
      ASSERT_GE(read, std::exchange(last, read));
    }
  }
  EXPECT_LT(worst.count(), 500);
  RecordProperty("worst_nanoseconds", static_cast<int>(worst.count()));
}

}  // namespace
}  // namespace loopcore
