#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/diagnosis/causes.h"
#include "agent/diagnosis/thread_times.h"
#include "agent/profile/blame.h"
#include "agent/profile/stack_table.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// One callback that runs on the CPU for a second.
StallFacts busy() {
  return {.threshold = 100ms, .duration = 1s, .times = {950ms}, .callbacks = 1, .longest_callback = 1s};
}

template <class Change>
Cause verdict_if(Change change) {
  StallFacts facts = busy();
  change(facts);
  return verdict(facts);
}

TEST(Verdict, TooLittleObservedIsUnknown) {
  EXPECT_EQ(verdict(busy()), Cause::kCpu);
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 100ms; }), Cause::kUnknown);
}

TEST(Verdict, StarvedOnlyIfThereWouldBeNoStallWithoutTheWait) {
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 50ms, it.times.waiting_for_core = 900ms; }),
            Cause::kCpuStarved);
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 250ms, it.times.waiting_for_core = 700ms; }), Cause::kCpu);
}

TEST(Verdict, ABriefStopDoesNotExcuseALongStall) {
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 0ms, it.times.stopped = 950ms; }), Cause::kSuspended);
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 750ms, it.times.stopped = 200ms; }), Cause::kCpu);
}

TEST(Verdict, SleepNeedsItsSystemCall) {
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 50ms, it.times.asleep = 900ms, it.blocked = 900ms; }),
            Cause::kBlockingCall);
  EXPECT_EQ(verdict_if([](auto& it) { it.times.on_cpu = 50ms, it.times.asleep = 900ms; }), Cause::kUnknown);
}

TEST(Verdict, WaitingForTheCollectorOrForAPageIsNoBlockingCall) {
  const auto asleep = [](Nanos blocked, Nanos paging) {
    return verdict_if([&](auto& it) {
      it.times = {200ms, 750ms}, it.was_sampled = true, it.blocked = blocked, it.paging = paging;
    });
  };
  EXPECT_EQ(asleep(700ms, 50ms), Cause::kBlockingCall);
  EXPECT_EQ(asleep(50ms, 0ms), Cause::kCpu);
  EXPECT_EQ(asleep(250ms, 500ms), Cause::kUnknown);
}

TEST(Verdict, GcNearTheLimitIsAFullHeapAlsoOnABusyMachine) {
  const auto with_live = [](std::uint64_t live, Nanos gc, Nanos waiting_for_core) {
    return verdict_if([&](auto& it) {
      it.memory.heap = HeapSizes{.limit = 300, .live_limit = 100, .live = live};
      it.gc = gc, it.times = {950ms - waiting_for_core, 0ms, waiting_for_core};
    });
  };
  EXPECT_EQ(with_live(50, 900ms, 0ms), Cause::kGc);
  EXPECT_EQ(with_live(85, 900ms, 0ms), Cause::kOutOfMemory);
  EXPECT_EQ(with_live(85, 900ms, 900ms), Cause::kOutOfMemory);
  EXPECT_EQ(with_live(85, 10ms, 0ms), Cause::kCpu);
}

TEST(Verdict, GcMustBeMostOfIt) {
  EXPECT_EQ(verdict_if([](auto& it) { it.gc = 600ms; }), Cause::kGc);
  EXPECT_EQ(verdict_if([](auto& it) { it.gc = 300ms; }), Cause::kCpu);
}

TEST(Verdict, ManyCallbacksAreABacklogUnlessOneStandsOut) {
  EXPECT_EQ(verdict_if([](auto& it) {
              it.callbacks = 2000, it.longest_callback = 2ms, it.refills = {40, 40, 0};
            }),
            Cause::kBacklog);
  EXPECT_EQ(verdict_if([](auto& it) { it.callbacks = 2000, it.longest_callback = 800ms; }), Cause::kCpu);
}

TEST(Verdict, ManyCallbacksFromManyConnectionsAreAnOverload) {
  const auto crowded = [](std::uint32_t ready, Nanos in_poll) {
    return verdict_if([&](auto& it) {
      it.callbacks = 500, it.longest_callback = 3ms, it.ready_descriptors = ready, it.in_poll = in_poll;
    });
  };
  EXPECT_EQ(crowded(200, 990ms), Cause::kOverload);
  EXPECT_EQ(crowded(1, 990ms), Cause::kBacklog);
  EXPECT_EQ(crowded(200, 10ms), Cause::kBacklog);
}

TEST(Verdict, ABusyMachineHidesNoOverloadAndMakesNoGc) {
  const auto crowded = [](Nanos on_cpu) {
    return verdict_if([&](auto& it) {
      it.duration = it.in_poll = 200ms, it.times = {on_cpu, 0ms, 200ms - on_cpu};
      it.callbacks = 200, it.longest_callback = 5ms, it.ready_descriptors = 200;
    });
  };
  EXPECT_EQ(crowded(80ms), Cause::kOverload);
  EXPECT_EQ(crowded(10ms), Cause::kCpuStarved);
  const auto collecting = [](Nanos gc) {
    return verdict_if([&](auto& it) {
      it.times = {400ms, 300ms, 300ms}, it.was_sampled = true, it.awaiting_collector = 300ms, it.gc = gc;
    });
  };
  EXPECT_EQ(collecting(550ms), Cause::kCpu);
  EXPECT_EQ(collecting(800ms), Cause::kGc);
}

TEST(Verdict, StarvationNeedsAQueueThatKeepsRefilling) {
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 39, 39}; }), Cause::kTickStarvation);
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 0, 30}; }), Cause::kMicrotaskStarvation);
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 2, 2}; }), Cause::kCpu);
}

TEST(ThreadTimes, ARunnableThreadThatDoesNotRunIsWaitingForACore) {
  ThreadTimer timer;
  timer.add({Instant{0ms}, 'R', 0ms, 0ms, 5}, false);
  timer.add({Instant{100ms}, 'R', 20ms, 0ms, 5}, false);
  timer.add({Instant{200ms}, 'S', 30ms, 10ms, 6}, false);
  timer.add({Instant{300ms}, 'S', 30ms, 10ms, 6}, true);
  EXPECT_EQ(timer.times().on_cpu, 30ms);
  EXPECT_EQ(timer.times().waiting_for_core, 90ms);
  EXPECT_EQ(timer.times().asleep, 80ms);
  EXPECT_EQ(timer.times().stopped, 100ms);
}

StackTable interned;

/// Innermost first. A capital letter is the program's own function, and any other a dependency's.
StackRef stack_of(std::string_view functions) {
  Stack stack;
  for (const char name : functions)
    stack.push_back(
        {std::make_shared<Function>(Function{{name}, std::isupper(name) != 0 ? "/app.js" : "/node_modules/lib.js"})});
  return stack.empty() ? nullptr : interned.intern(stack);
}

void add(StackTally& tally, std::string_view functions, int samples) {
  for (int i = 0; i < samples; ++i) tally.add({{}, stack_of(functions), 20ms});
}

std::string culprit_of(const StackTally& tally, bool repetition = false) {
  return common_frame(tally, repetition).value_or(Frame{std::make_shared<Function>()}).function->name;
}

TEST(StackTally, TheCulpritIsTheDeepestOwnFrameInOverHalf) {
  StackTally tally;
  add(tally, "xyACM", 4);
  add(tally, "BCM", 4);
  add(tally, "M", 2);
  EXPECT_EQ(culprit_of(tally), "C");
  add(tally, "", 50);
  EXPECT_EQ(culprit_of(tally), "");
  EXPECT_EQ(culprit_of(tally, true), "M");
}

TEST(StackTally, ADependencyIsBlamedOnlyWithoutOwnCode) {
  StackTally alone;
  add(alone, "xy", 5);
  EXPECT_EQ(culprit_of(alone), "x");
  StackTally shared;
  for (const char* stack : {"xA", "xB", "xC"}) add(shared, stack, 3);
  EXPECT_EQ(culprit_of(shared), "");
}

/// "A 40 B 30", in percent.
std::string blame_of(std::initializer_list<std::pair<const char*, int>> stacks) {
  StackTally tally;
  for (const auto& [stack, samples] : stacks) add(tally, stack, samples);
  std::string text;
  for (const Blocker& it : blockers(tally, false)) {
    text += (text.empty() ? "" : " ") + it.frame.function->name + " " + std::to_string(std::lround(it.share * 100));
  }
  return text;
}

TEST(Blame, EachCalleeWithATenthIsABlockerAndItsCallerOnlyForItsOwnTime) {
  EXPECT_EQ(blame_of({{"xAM", 50}, {"BM", 30}, {"M", 15}, {"CxM", 5}}), "A 50 B 30 M 15");
  EXPECT_EQ(blame_of({{"AAAM", 30}, {"AAM", 30}, {"AM", 40}}), "A 100");
}

TEST(Blame, ManySmallHelpersAreTheirCallersUnlessItOnlyPassesTheCallOn) {
  EXPECT_EQ(blame_of({{"AM", 9}, {"BM", 9}, {"CM", 9}, {"Z", 73}}), "Z 73 M 27");
  EXPECT_EQ(blame_of({{"AxM", 9}, {"BxM", 9}, {"CxM", 9}, {"Z", 73}}), "Z 73");
}

TEST(Blame, AFunctionThatIsReachedInManyRareWaysIsStillOne) {
  EXPECT_EQ(blame_of({{"LAM", 9}, {"LBM", 9}, {"LCM", 9}, {"LDM", 9}, {"Z", 64}}), "Z 64 L 36");
}

TEST(Blame, OneSampleAmongOthersBlamesNothing) {
  EXPECT_EQ(blame_of({{"AM", 1}, {"BM", 1}}), "");
  EXPECT_EQ(blame_of({{"AM", 1}}), "A 100");
}

TEST(StackTally, SharesHoldHoweverManyStacksThereAre) {
  std::mt19937 random(5);
  StackTally tally;
  for (int i = 0; i < 4000; ++i) {
    // The first thousand alone would blame E.
    std::string stack = i < 1000 ? "E" : "L";
    for (int depth = 0; depth < 8; ++depth) stack += static_cast<char>('a' + random() % 26);
    add(tally, stack, 1);
  }
  EXPECT_EQ(culprit_of(tally), "L");
}

TEST(StackTable, EqualStacksAreOneForAsLongAsOneIsHeld) {
  const StackRef held = stack_of("xA");
  EXPECT_EQ(stack_of("xA"), held);
  EXPECT_EQ(stack_of("A")->front().function, held->back().function);
  EXPECT_EQ(held->front().function->origin, Origin::kDependency);
  EXPECT_EQ(held->back().function->origin, Origin::kOwn);
  const std::weak_ptr dropped = stack_of("B");
  EXPECT_TRUE(dropped.expired());
}

/// A stall on the CPU with one stack, whose innermost function this is.
Incident explained(const Function& innermost, bool is_called_by_program) {
  Incident stall{std::make_shared<LoopIdentity>(), IncidentKind::kStall, {}, 1s, Cause::kCpu};
  const Frame called{std::make_shared<Function>(innermost)};
  stall.stacks = {{std::make_shared<Stack>(Stack{called}), 1, 1s}};
  if (is_called_by_program) stall.blame = {{stack_of("A")->front(), 1, called.function}};
  if (is_called_by_program) stall.culprit = stall.blame[0].frame;
  explain(stall);
  return stall;
}

TEST(Advice, FollowsWhatWasCalled) {
  const auto advice = [](const Function& called) { return explained(called, true).advice; };
  EXPECT_THAT(advice({.name = "sqlite3_step", .module = "/app/node_modules/x/better_sqlite3.node"}),
              HasSubstr("SQLite"));
  EXPECT_THAT(advice({"createSecureContext", "node:_tls_common"}), HasSubstr("TLS context"));
  EXPECT_THAT(advice({"gzipSync", "node:zlib"}), HasSubstr("asynchronous form of gzipSync"));
  EXPECT_THAT(advice({"exec", "/app/node_modules/orm/index.js"}), HasSubstr("worker thread"));
}

TEST(Advice, NodesOwnWorkIsPutInWords) {
  const auto summary = [](const Function& running) { return explained(running, false).summary; };
  EXPECT_THAT(summary({.name = "SSL_do_handshake", .module = "/bin/node"}), HasSubstr("Node, in a TLS handshake"));
  EXPECT_THAT(summary({.name = "v8::internal::Compiler::Compile", .module = "/bin/node"}), HasSubstr("compiling code"));
  EXPECT_THAT(summary({"drainMessagePort"}), HasSubstr("decoding a worker's message"));
}

TEST(Incident, AnUnknownCauseSaysWhy) {
  const auto summary = [](ThreadTimes times, Nanos paging) {
    Incident stall{std::make_shared<LoopIdentity>(), IncidentKind::kStall, {}, 1s, Cause::kUnknown};
    std::tie(stall.times, stall.paging) = std::pair(times, paging);
    explain(stall);
    return stall.summary;
  };
  EXPECT_THAT(summary({}, 0ms), HasSubstr("was not observed"));
  EXPECT_THAT(summary({200ms}, 0ms), HasSubstr("observed for only 20%"));
  EXPECT_THAT(summary({100ms, 900ms}, 0ms), HasSubstr("did not say in what"));
  EXPECT_THAT(summary({100ms, 900ms}, 800ms), HasSubstr("pages of memory"));
}

TEST(Incident, ItsGroupIsWhatTheStoreOfTheFirstReleaseHas) {
  Incident stall{std::make_shared<LoopIdentity>(LoopIdentity{{.service_name = "café \"shop\""}}),
                 IncidentKind::kStall,
                 {},
                 1s,
                 Cause::kCpu};
  stall.culprit = Frame{std::make_shared<Function>(Function{"buildReport", "/srv/shop/server.js"}), 2};
  EXPECT_EQ(group_of(stall, stall.culprit), "3dffd08da5ccf97c");
}

}  // namespace
}  // namespace loopscope
