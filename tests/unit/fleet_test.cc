#include "agent/fleet/fleet.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "loopcore/probe/agent_link.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using loopcore::now;

struct FakeLoop : loopcore::Publication {
  explicit FakeLoop(bool is_main = true) {
    static std::uint32_t next_number = 0;
    segment->identity.is_main = is_main ? 1 : 0;
    segment->identity.loop_number = next_number++;
  }

  void iterate(int times) {
    for (int i = 0; i < times; ++i) recorder.poll(now(), false);
    recorder.begin_wait(now(), now());
  }
};

class FleetTest : public testing::Test {
 protected:
  ConnectionId connect(FakeLoop& loop, uid_t uid = 1000) {
    ++last_id_;
    fleet_->process_connected(last_id_, {.uid = uid, .instance = last_id_, .service_name = "shop"}, [](auto...) {});
    offer(last_id_, loop, uid);
    return last_id_;
  }

  void offer(ConnectionId id, FakeLoop& loop, uid_t uid = 1000) {
    fleet_->segment_offered(
        id, {map_segment(loop.segment.descriptor()), {.uid = uid, .instance = id, .service_name = "shop"}});
  }

  std::vector<LoopSnapshot> slots() { return fleet_->snapshot(Counting::kBySlot, now())->loops; }

  void kill(ConnectionId id) {
    fleet_->process_leaving(id, now());
    fleet_->process_left(id, true);
  }

  void restart_agent() {
    fleet_->tick();
    fleet_.emplace(Thresholds{1h, 1h}, inbox_, [](const Event&) {});
  }

  using Iterations = std::map<std::string, std::uint64_t>;
  Iterations iterations() {
    Iterations by_slot;
    for (const auto& it : slots())
      by_slot[std::to_string(it.loop->slot.process) + it.loop->slot.loop_name()] = it.totals.iterations;
    return by_slot;
  }

  Inbox inbox_;
  std::optional<Fleet> fleet_{std::in_place, Thresholds{1h, 1h}, inbox_, [](const Event&) {}};
  ConnectionId last_id_ = 0;
};

TEST_F(FleetTest, ASlotsCountersGoOnAcrossOccupantsAndAgents) {
  FakeLoop first;
  FakeLoop second;
  first.iterate(10);
  second.iterate(5);
  kill(connect(first));
  EXPECT_EQ(iterations(), (Iterations{{"0main", 10}}));
  connect(second);
  EXPECT_EQ(iterations(), (Iterations{{"0main", 15}}));
  restart_agent();
  second.iterate(2);
  connect(second);
  EXPECT_EQ(iterations(), (Iterations{{"0main", 17}}));
}

TEST_F(FleetTest, ALoopThatLosesItsSlotIsNotCountedTwice) {
  FakeLoop old;
  FakeLoop newcomer;
  old.iterate(100);
  connect(old);
  restart_agent();
  connect(newcomer);
  connect(old);
  old.iterate(3);
  EXPECT_EQ(iterations(), (Iterations{{"0main", 0}, {"1main", 3}}));
}

TEST_F(FleetTest, ALoopThatReconnectsIsNotCountedTwice) {
  FakeLoop loop;
  loop.iterate(100);
  const ConnectionId id = connect(loop);
  fleet_->process_leaving(id, now());
  fleet_->process_left(id, false);
  connect(loop);
  loop.iterate(3);
  EXPECT_EQ(iterations(), (Iterations{{"0main", 103}}));
}

TEST_F(FleetTest, AReplacedWorkerTakesTheSameSlotWithoutATickBetween) {
  FakeLoop main;
  const ConnectionId id = connect(main);
  for (int generation = 0; generation < 20; ++generation) {
    FakeLoop worker(false);
    offer(id, worker);
    worker.iterate(2);
    worker.recorder.finish(now());
  }
  EXPECT_EQ(iterations(), (Iterations{{"0main", 0}, {"0worker-1", 40}}));
}

TEST_F(FleetTest, AnotherUserNeverInheritsASlot) {
  FakeLoop mine;
  FakeLoop theirs;
  mine.iterate(10);
  theirs.iterate(1);
  kill(connect(mine, 1000));
  connect(theirs, 2000);
  EXPECT_EQ(iterations(), (Iterations{{"0main", 10}, {"1main", 1}}));
}

TEST_F(FleetTest, OnlyTheLatestOfManyExitedProgramsKeepTheirSeries) {
  for (uid_t user = 0; user < 200; ++user) {
    FakeLoop loop;
    kill(connect(loop, user));
  }
  const Iterations shown = iterations();
  EXPECT_EQ(shown.size(), 64U);
  EXPECT_TRUE(shown.contains("199main") && shown.contains("136main"));
}

TEST_F(FleetTest, StallsThatNoAgentReadAreCountedAsDropped) {
  FakeLoop loop;
  for (int i = 0; i < 300; ++i) loop.segment->stalls.push({.start = Instant{i * 3h}, .duration = 2h, .phases = {{2h}}});
  connect(loop);
  const AgentTotals seen = slots().at(0).totals.agent;
  EXPECT_EQ(seen.stall_duration.buckets.back(), 255U);
  EXPECT_EQ(seen.dropped_events, 45U);
}

TEST_F(FleetTest, AScribbledSegmentHarmsNoOtherAndNoCounterGoesBack) {
  FakeLoop honest;
  FakeLoop scribbler;
  honest.iterate(7);
  connect(honest);
  connect(scribbler);
  fleet_->set_wishes({.spans = {{{}, 0ns}}});
  std::mt19937_64 random(3);
  Totals before{};
  for (int round = 0; round < 50; ++round) {
    for (auto& word : std::span(reinterpret_cast<std::uint64_t*>(&*scribbler.segment), sizeof(segment::Segment) / 8)) {
      word = random() >> (random() % 64);
    }
    ASSERT_EQ(slots().at(0).totals.iterations, 7U);
    const Totals after = slots().at(1).totals;
    ASSERT_GE(after.iterations, before.iterations);
    ASSERT_GE(after.agent.busy_nanos, before.agent.busy_nanos);
    ASSERT_GE(after.agent.dropped_events, before.agent.dropped_events);
    ASSERT_GE(after.agent.stall_duration.sum_nanos, before.agent.stall_duration.sum_nanos);
    before = after;
  }
}

TEST(MappedSegment, OneThatCouldShrinkIsRefused) {
  const Descriptor unsealed(memfd_create("unsealed", MFD_ALLOW_SEALING));
  ASSERT_EQ(ftruncate(unsealed.get(), sizeof(segment::Segment)), 0);
  EXPECT_THROW(map_segment(unsealed.get()), Refusal);
}

TEST(PeakWindow, ForgetsAfterAMinute) {
  PeakWindow window;
  window.add(Instant{0s}, 50);
  window.add(Instant{30s}, 20);
  window.add(Instant{59s}, 0);
  EXPECT_EQ(window.recent(), 50U);
  window.add(Instant{61s}, 0);
  EXPECT_EQ(window.recent(), 20U);
  EXPECT_EQ(window.highest(), 50U);
}

}  // namespace
}  // namespace loopscope
