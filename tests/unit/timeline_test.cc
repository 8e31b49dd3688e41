#include "agent/diagnosis/timeline.h"

#include <gtest/gtest.h>

#include <random>

#include "agent/api/messages.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

const Instant kTimelineStart{1000h};

TEST(Timeline, KeepsTheLongestEventsInOrderAndSaysWhatIsMissing) {
  TimelineBuilder timeline(kTimelineStart, 3);
  Instant at = kTimelineStart - 50ms;
  for (const int ms : {40, 20, 3, 9, 2, 7, 4}) {
    timeline.add(Span{std::exchange(at, at + ms * 1ms), {WorkKind::kCallback, Phase::kPoll, ms * 1ms}});
  }
  const Timeline kept = timeline.until(at);
  std::vector<Nanos> lengths;
  lengths.reserve(kept.spans.size());
  for (const Span& span : kept.spans) lengths.push_back(span.work.duration);
  EXPECT_EQ(lengths, (std::vector<Nanos>{20ms, 9ms, 7ms}));
  EXPECT_EQ(kept.shortest, 7ms);
}

TEST(Timeline, CoarserDepthsAreNeverBelowTheTruthAndInventNoPeak) {
  std::mt19937 random(7);
  for (int round = 0; round < 50; ++round) {
    TimelineBuilder timeline(kTimelineStart, 16);
    std::map<double, std::uint32_t> truth;
    Instant at = kTimelineStart;
    for (int i = 0; i < 200; ++i, at += 1ms * (1 + random() % 100)) {
      DepthReading reading{at, {}};
      truth[seconds(at - kTimelineStart)] = reading.highest[0] = 1 + random() % 1000;
      timeline.add(reading);
    }
    const v1::QueueHistory kept = to_message(timeline.until(at)).queues(0);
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
