#include "loopcore/probe/recorder.h"

#include <gtest/gtest.h>

#include <memory>

namespace loopcore {
namespace {

using namespace std::chrono_literals;
using segment::ObstacleKind;

class RecorderTest : public testing::Test {
 protected:
  RecorderTest() {
    segment_->control.stall_threshold = 100ms;
    recorder_.poll(at_, false);
  }

  void callback(Phase phase, Nanos duration) {
    if (!recorder_.is_in(phase)) recorder_.enter(phase, at_);
    recorder_.begin_callback(at_);
    recorder_.end_callback(at_ += duration);
  }

  void wait(Nanos duration, Nanos stale_by = {}) {
    recorder_.poll(at_, false);
    recorder_.begin_wait(at_, at_ - stale_by);
    recorder_.end_wait(at_ += duration);
  }

  segment::Obstacle fire_timer(Nanos lateness) {
    if (!recorder_.is_in(Phase::kTimers)) recorder_.enter(Phase::kTimers, at_);
    recorder_.begin_callback(at_);
    recorder_.timer_fired(at_, at_ - lateness, 100ms);
    return segment_->late_timers.latest().value_or(segment::LateTimer{}).delayed_by;
  }

  std::unique_ptr<segment::Segment> segment_ = std::make_unique<segment::Segment>();
  Instant at_{1000s};
  Recorder recorder_{*segment_, at_};
};

TEST_F(RecorderTest, AWaitIsIdleAndNoPartOfPoll) {
  wait(500ms);
  callback(Phase::kPoll, 10ms);
  recorder_.finish(at_);
  EXPECT_EQ(segment_->activity.latest()->idle, 500ms);
  EXPECT_EQ(segment_->activity.latest()->busy, 10ms);
  EXPECT_EQ(Nanos{segment_->phase_duration[Phase::kPoll].sum_nanos}, 10ms);
  EXPECT_EQ(segment_->stalls.count(), 0U);
}

TEST_F(RecorderTest, AStallAddsUpAcrossPhasesUntilTheNextPoll) {
  callback(Phase::kCheck, 40ms);
  callback(Phase::kTimers, 60ms);
  wait(1ms);
  ASSERT_EQ(segment_->stalls.count(), 1U);
  const segment::Stall stall = *segment_->stalls.latest();
  EXPECT_EQ(stall.duration, 100ms);
  EXPECT_EQ(stall.phases[Phase::kTimers], 60ms);
  EXPECT_EQ(stall.callbacks, 2U);
}

TEST_F(RecorderTest, ALoopThatKeepsPollingIsNotStalled) {
  for (int i = 0; i < 50; ++i) {
    callback(Phase::kCheck, 99ms);
    recorder_.poll(at_, false);
  }
  EXPECT_EQ(segment_->stalls.count(), 0U);
  EXPECT_EQ(segment_->activity.latest()->busy, 50 * 99ms);
}

TEST_F(RecorderTest, AGuessedReturnFromRunIsUndoneIfTheLoopGoesOn) {
  callback(Phase::kCheck, 60ms);
  recorder_.perhaps_leave(at_);
  callback(Phase::kTimers, 60ms);
  recorder_.perhaps_leave(at_);
  at_ += 5s;
  wait(1ms);
  ASSERT_EQ(segment_->stalls.count(), 1U);
  EXPECT_EQ(segment_->stalls.latest()->duration, 120ms);
  EXPECT_EQ(segment_->activity.latest()->busy, 120ms);
}

TEST_F(RecorderTest, ALongCallbackThatEndedBeforeATimerWasDueIsNotBlamed) {
  callback(Phase::kPoll, 80ms);
  callback(Phase::kCheck, 6ms);
  const segment::Obstacle obstacle = fire_timer(7ms);
  EXPECT_EQ(obstacle.phase, Phase::kCheck);
  EXPECT_EQ(obstacle.overlap, 6ms);
}

TEST_F(RecorderTest, ALateWakeUpBlamesNoCode) {
  callback(Phase::kPoll, 80ms);
  wait(50ms);
  callback(Phase::kPoll, 1ms);
  EXPECT_EQ(fire_timer(20ms).kind, ObstacleKind::kWait);
}

TEST_F(RecorderTest, AWaitCountedFromAStaleClockBlamesWhatMadeItStale) {
  callback(Phase::kTimers, 60ms);
  wait(100ms, 60ms);
  const segment::Obstacle obstacle = fire_timer(60ms);
  EXPECT_EQ(obstacle.kind, ObstacleKind::kCallbackBeforeWait);
  EXPECT_EQ(obstacle.duration, 60ms);
}

TEST_F(RecorderTest, AnEarlyTimerIsNotLate) {
  fire_timer(-1ms);
  EXPECT_EQ(segment_->timer_lateness.sum_nanos, 0U);
  EXPECT_EQ(segment_->timer_lateness.buckets[0], 1U);
}

TEST_F(RecorderTest, AFloodOfLateTimersKeepsTheWorstAndCountsAll) {
  callback(Phase::kPoll, 50ms);
  for (int i = 0; i < 100'000; ++i) fire_timer(10ms);
  fire_timer(40ms);
  EXPECT_LT(segment_->late_timers.count(), 20U);
  EXPECT_EQ(segment_->late_timers.latest()->lateness, 40ms);
  EXPECT_EQ(Nanos{segment_->timer_lateness.sum_nanos}, 100'000 * 10ms + 40ms);
}

}  // namespace
}  // namespace loopcore
