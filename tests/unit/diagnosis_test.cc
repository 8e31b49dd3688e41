#include <gtest/gtest.h>
#include <sys/mman.h>

#include "agent/diagnosis/stack_tally.h"
#include "agent/diagnosis/thread_times.h"
#include "agent/diagnosis/verdict.h"
#include "agent/symbols/file_cache.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

/// One callback that runs on the CPU for a second.
StallFacts busy() {
  return {.threshold = 100ms, .duration = 1s, .on_cpu = 950ms, .callbacks = 1, .longest_callback = 1s};
}

template <class Change>
Cause verdict_if(Change change) {
  StallFacts facts = busy();
  change(facts);
  return verdict(facts);
}

TEST(Verdict, TooLittleObservedIsUnknown) {
  EXPECT_EQ(verdict(busy()), Cause::kCpu);
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 100ms; }), Cause::kUnknown);
}

TEST(Verdict, StarvedOnlyIfThereWouldBeNoStallWithoutTheWait) {
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 50ms, it.waiting_for_core = 900ms; }), Cause::kCpuStarved);
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 250ms, it.waiting_for_core = 700ms; }), Cause::kCpu);
}

TEST(Verdict, ABriefStopDoesNotExcuseALongStall) {
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 0ms, it.stopped = 950ms; }), Cause::kSuspended);
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 750ms, it.stopped = 200ms; }), Cause::kCpu);
}

TEST(Verdict, SleepNeedsItsSystemCall) {
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 50ms, it.asleep = 900ms, it.knows_system_call = true; }),
            Cause::kBlockingCall);
  EXPECT_EQ(verdict_if([](auto& it) { it.on_cpu = 50ms, it.asleep = 900ms; }), Cause::kUnknown);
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

TEST(Verdict, StarvationNeedsAQueueThatKeepsRefilling) {
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 39, 39}; }), Cause::kTickStarvation);
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 0, 30}; }), Cause::kMicrotaskStarvation);
  EXPECT_EQ(verdict_if([](auto& it) { it.refills = {40, 2, 2}; }), Cause::kCpu);
}

TEST(ThreadTimes, ARunnableThreadThatDoesNotRunIsWaitingForACore) {
  ThreadTimes times;
  times.add({Instant{0ms}, 'R', 0ms, 0ms, 5}, false);
  times.add({Instant{100ms}, 'R', 20ms, 0ms, 5}, false);
  times.add({Instant{200ms}, 'S', 30ms, 10ms, 6}, false);
  times.add({Instant{300ms}, 'S', 30ms, 10ms, 6}, true);
  EXPECT_EQ(times.on_cpu(), 30ms);
  EXPECT_EQ(times.waiting_for_core(), 90ms);
  EXPECT_EQ(times.asleep(), 80ms);
  EXPECT_EQ(times.stopped(), 100ms);
}

/// Innermost first. A capital letter is the program's own function, and any other a dependency's.
void add(StackTally& tally, std::string_view functions, int samples) {
  StackSample sample{};
  for (const char function : functions) {
    v1::Frame& frame = *sample.stack.add_frames();
    frame.set_function(std::string(1, function));
    frame.set_is_own(std::isupper(function) != 0);
    frame.set_file(frame.is_own() ? "/app.js" : "/node_modules/lib.js");
  }
  for (int i = 0; i < samples; ++i) tally.add(sample, 20ms);
}

std::string culprit_of(const StackTally& tally, bool repetition = false) {
  return tally.culprit(repetition).value_or(v1::Frame{}).function();
}

TEST(StackTally, TheCulpritIsTheDeepestOwnFrameInOverHalf) {
  StackTally tally;
  add(tally, "xyACM", 4);
  add(tally, "BCM", 4);
  add(tally, "M", 2);
  add(tally, "", 50);
  EXPECT_EQ(culprit_of(tally), "C");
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

TEST(SourceMap, ALongRootIsKeptOnce) {
  std::string sources;
  for (int i = 0; i < 100'000; ++i) sources += R"("a",)";
  const auto map = SourceMap::parse(R"({"sourceRoot":")" + std::string(1'000'000, 'r') + R"(","sources":[)" + sources +
                                    R"("a"],"mappings":"AAAA"})");
  ASSERT_TRUE(map);
  EXPECT_LT(map->bytes(), 1'000'000U);
}

TEST(SourceMap, FindsEveryPositionBetweenItsBookmarksAndOutOfOrder) {
  // Each segment is two columns and one line of the source further on. The second map also has one that goes back.
  std::string mappings = "AAAA";
  for (int i = 0; i < 2000; ++i) mappings += ",EACA";
  for (const char* more : {"", ";UAAA,RACA"}) {
    const auto map = SourceMap::parse(R"({"sources":["a"],"mappings":")" + mappings + more + R"("})");
    for (std::uint32_t column = 1; column < 4002; column += 37)
      ASSERT_EQ(map->find(1, column, "/")->line, (column + 1) / 2);
    if (*more == '\0') continue;
    EXPECT_EQ(map->find(2, 5, "/")->line, 2002U);
    EXPECT_EQ(map->find(2, 11, "/")->line, 2001U);
  }
}

PassedFile map_file(char source, std::size_t segments) {
  std::string text = R"({"sources":[")" + std::string(1, source) + R"("],"mappings":"AAAA)";
  while (segments-- > 0) text += ",CAAA";
  text += R"("})";
  PassedFile file = passed_file(memfd_create("map", 0));
  EXPECT_EQ(write(file->get(), text.data(), text.size()), static_cast<ssize_t>(text.size()));
  return file;
}

TEST(FileCache, CopiesAreSharedWithinOneUser) {
  FileCache files;
  const auto add = [&files](PassedFile file, uid_t user) {
    return files.add(std::move(file), FileCache::Kind::kSourceMap, user);
  };
  const PassedFile passed = map_file('a', 10);
  const auto first = add(passed, 1);
  EXPECT_EQ(add(passed_file(dup(passed->get())), 2), first);
  EXPECT_EQ(add(map_file('a', 10), 1), first);
  EXPECT_NE(add(map_file('a', 10), 2), first);
  EXPECT_NE(add(map_file('b', 10), 1), first);
}

TEST(FileCache, AFileGivesWayOnlyOnceItIsNoLongerUsed) {
  FileCache files(150'000);
  const auto one = files.add(map_file('a', 20'000), FileCache::Kind::kSourceMap, 1);
  const auto other = files.add(map_file('b', 20'000), FileCache::Kind::kSourceMap, 1);
  EXPECT_NE(files.map_of(*one, Instant{100s}), nullptr);
  EXPECT_EQ(files.map_of(*other, Instant{101s}), nullptr);
  EXPECT_NE(files.map_of(*other, Instant{200s}), nullptr);
  EXPECT_EQ(one->loaded_bytes, 0U);
  EXPECT_EQ(files.map_of(*one, Instant{300s})->find(1, 1, "/")->file, "/a");
}

TEST(SourceMap, FindsThePositionAtOrBeforeAColumn) {
  // Line 1: column 1 is line 1, column 11 is line 17, column 21 has no original. Line 3: the second source's line 2.
  const auto map =
      SourceMap::parse(R"({"sourceRoot":"../src","sources":["a.ts","b.ts"],"mappings":"AAAA,UAgBA,U;;ACfA"})");
  ASSERT_TRUE(map);
  EXPECT_EQ(map->find(1, 10, "/app/dist")->line, 1U);
  EXPECT_EQ(map->find(1, 11, "/app/dist")->line, 17U);
  EXPECT_FALSE(map->find(1, 30, "/app/dist"));
  EXPECT_FALSE(map->find(2, 1, "/app/dist"));
  EXPECT_EQ(map->find(3, 5, "/app/dist")->file, "/app/src/b.ts");
  EXPECT_EQ(map->find(3, 5, "/app/dist")->line, 2U);
  for (const char* bad : {"", "[]", R"({"sources":1})", R"({"sources":[],"mappings":"!"})", "data:,?"})
    EXPECT_FALSE(SourceMap::parse(bad)) << bad;
}

}  // namespace
}  // namespace loopscope
