#include "agent/model/timeline.h"

#include <gtest/gtest.h>

#include <random>

namespace loopscope {
namespace {

using namespace std::chrono_literals;

const WallTime kTimelineStart{1000h};

TEST(Timeline, KeepsTheLongestEventsInOrderAndSaysWhatIsMissing) {
  Timeline timeline(kTimelineStart, 3);
  WallTime at = kTimelineStart - 50ms;
  for (const int ms : {40, 20, 3, 9, 2, 7, 4}) {
    v1::Event event;
    *event.mutable_start_time() = to_timestamp(std::exchange(at, at + ms * 1ms));
    event.mutable_work()->set_duration_seconds(ms / 1000.0);
    timeline.add(event);
  }
  const v1::Timeline kept = timeline.until(at);
  std::vector<double> lengths;
  for (const v1::Event& event : kept.events()) lengths.push_back(event.work().duration_seconds());
  EXPECT_EQ(lengths, (std::vector{0.020, 0.009, 0.007}));
  EXPECT_EQ(kept.shortest_seconds(), 0.007);
}

TEST(Timeline, CoarserDepthsAreNeverBelowTheTruthAndInventNoPeak) {
  std::mt19937 random(7);
  for (int round = 0; round < 50; ++round) {
    Timeline timeline(kTimelineStart, 16);
    std::map<double, std::uint32_t> truth;
    WallTime at = kTimelineStart;
    for (int i = 0; i < 200; ++i, at += 1ms * (1 + random() % 100)) {
      DepthReading reading{at, {}};
      truth[seconds(at - kTimelineStart)] = reading.highest[0] = 1 + random() % 1000;
      timeline.add(reading);
    }
    const v1::QueueHistory kept = timeline.until(at).queues(0);
    EXPECT_LE(kept.depths_size(), 16);
    std::vector<std::uint32_t> peaks(static_cast<std::size_t>(kept.depths_size()));
    for (const auto& [offset, depth] : truth) {
      const auto step = std::ranges::upper_bound(kept.offsets_seconds(), offset) - kept.offsets_seconds().begin() - 1;
      std::uint32_t& peak = peaks.at(static_cast<std::size_t>(step));
      peak = std::max(peak, depth);
    }
    EXPECT_TRUE(std::ranges::equal(peaks, kept.depths()));
  }
}

}  // namespace
}  // namespace loopscope
