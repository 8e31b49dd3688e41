// What a report is made from: its findings, an incident's stacks, the names of callbacks and a loop's recent work.

#include <gmock/gmock.h>
#include <google/protobuf/util/time_util.h>
#include <gtest/gtest.h>

#include <random>

#include "agent/diagnosis/span_namer.h"
#include "agent/profile/blame.h"
#include "agent/profile/few_stacks.h"
#include "agent/profile/recent_work.h"
#include "agent/profile/stack_table.h"
#include "wording/findings.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Findings : public testing::Test {
 protected:
  static google::protobuf::Timestamp at(double ms) {
    return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(std::llround(ms * 1000));
  }

  v1::Incident& stall(const char* group, double start_ms, double ms) {
    v1::Incident& incident = *report_.add_incidents();
    incident.set_kind("stall");
    incident.set_group(group);
    *incident.mutable_start_time() = at(start_ms);
    incident.set_duration_seconds(ms / 1000);
    return incident;
  }

  v1::Timer& timer(const char* file, double delay_ms, double due_ms, double late_ms) {
    v1::Timer& late = *report_.add_late_timers();
    late.mutable_callback()->set_file(file);
    late.mutable_callback()->set_origin(name_of(origin_of({"", file})));
    late.set_delay_seconds(delay_ms / 1000);
    *late.mutable_due_time() = at(due_ms);
    late.set_lateness_seconds(late_ms / 1000);
    return late;
  }

  /// Each finding's id and count, and the files of its timers.
  [[nodiscard]] std::vector<std::string> found() const {
    std::vector<std::string> lines;
    const v1::Findings all = wording::findings_of(report_);
    for (const v1::Finding& finding : all.findings()) {
      lines.push_back(finding.id() + " " + std::to_string(finding.count()));
      for (const v1::LateFirings& firings : finding.late_timers())
        lines.back() += " " + firings.worst().callback().file();
    }
    return lines;
  }

  v1::RunReport report_;
};

TEST_F(Findings, GoByTotalTimeButMemoryComesFirstAndLoadingLast) {
  stall("loading", 0, 5000).set_phase("startup");
  stall("rare", 6000, 300);
  for (int i = 0; i < 4; ++i) stall("often", 7000 + i * 200, 100);
  stall("memory", 9000, 0).set_cause("out_of_memory");
  EXPECT_THAT(found(), ElementsAre("memory 1", "often 4", "rare 1", "startup 1"));
}

TEST_F(Findings, OwnWorkAtStartUpIsNotMixedWithLoading) {
  stall("main", 0, 500).set_phase("startup");
  v1::Incident& own = stall("main", 1000, 200);
  own.set_phase("startup");
  own.set_has_own_work(true);
  EXPECT_THAT(found(), ElementsAre("main 1", "startup 1"));
}

TEST_F(Findings, ATimerBelongsToTheStallThatTookMostOfItsWait) {
  stall("long", 1000, 400);
  stall("next", 1400, 100);
  timer("/due-before.js", 50, 990, 410);
  timer("/due-at-the-end.js", 50, 1390, 110);
  timer("/held-by-another.js", 50, 1498, 30);
  timer("/other-loop.js", 50, 1100, 20).set_loop("worker-1");
  *report_.mutable_incidents(0)->add_late_timers() = report_.late_timers(0);
  EXPECT_THAT(found(), ElementsAre("long 1 /due-before.js", "next 1 /due-at-the-end.js",
                                   "timer-1 1 /held-by-another.js", "timer-2 1 /other-loop.js"));
  EXPECT_EQ(wording::findings_of(report_).findings(0).late_timers(0).count(), 1);
}

TEST_F(Findings, OnlyTheProgramsTimersThatAreLateByMuchCount) {
  timer("/slight.js", 3000, 0, 3.5);
  timer("node:internal/http", 500, 0, 80);
  timer("/overslept.js", 10, 0, 4).mutable_delayed_by()->set_kind("wait");
  timer("/hourly.js", 3'600'000, 0, 70);
  timer("node:timers/promises", 100, 0, 20);
  timer("/short.js", 100, 0, 5);
  EXPECT_THAT(found(), ElementsAre("timer-1 1 /hourly.js", "timer-2 1 node:timers/promises", "timer-3 1 /short.js"));
}

TEST_F(Findings, TimersBehindOneFunctionAreOneFinding) {
  for (const char* file : {"/a.js", "/b.js", "/a.js"}) {
    v1::Work& obstacle = *timer(file, 10, 100.0 * report_.late_timers_size(), 30).mutable_delayed_by();
    obstacle.set_kind("callback");
    obstacle.set_function("flush");
  }
  EXPECT_THAT(found(), ElementsAre("timer-1 3 /a.js /b.js"));
  report_.set_omitted_late_timers(1);
  EXPECT_THAT(wording::findings_of(report_).findings(0).repeats(), testing::HasSubstr("at least 3 times"));
}

class Samples : public testing::Test {
 protected:
  /// Innermost first. A capital letter is the program's own function, and any other a dependency's.
  StackRef of(std::string_view functions) {
    Stack stack;
    for (const char name : functions)
      stack.push_back(
          {std::make_shared<Function>(Function{{name}, std::isupper(name) != 0 ? "/a.js" : "/node_modules/b.js"})});
    return table_.intern(stack);
  }

  /// Of a callback in which each of those stacks was seen so many times, in that order.
  std::string callback_name(std::initializer_list<std::pair<const char*, int>> stacks) {
    SpanNamer namer;
    Instant at = start_;
    for (const auto& [stack, times] : stacks) {
      for (int i = 0; i < times; ++i) namer.add(Sample{{0, start_, at += 4ms}, of(stack)});
    }
    std::vector<Span> spans{{start_, {WorkKind::kCallback, Phase::kPoll, at - start_}}};
    namer.add(at, spans);
    return namer.take_named(at, true).at(0).work.callback.function->name;
  }

  const Instant start_{1000h};
  StackTable table_;
};

TEST_F(Samples, FewStacksGiveEachBlockerItsWholeShare) {
  std::mt19937 random(3);
  StackTally tally;
  for (int i = 0; i < 2000; ++i) {
    std::string stack = i % 10 < 6 ? "A" : "B";
    for (int depth = 0; stack[0] == 'A' && depth < 8; ++depth) stack += static_cast<char>('a' + random() % 26);
    tally.add({{}, of(stack), 4ms});
  }
  Incident stall{};
  stall.stacks = tally.stacks();
  stall.blame = blockers(tally, false);
  keep_few_stacks(stall);
  std::map<std::string, Nanos> kept;
  for (const WeightedStack& it : stall.stacks) kept[it.stack->front().function->name] += it.weight;
  EXPECT_EQ(stall.stacks.size(), kMostStacksOfAnIncident);
  EXPECT_EQ(kept, (std::map<std::string, Nanos>{{"A", 4800ms}, {"B", 3200ms}}));
}

TEST_F(Samples, ACallbackIsNamedAfterItsHandlerOrElseItsOutermostFunction) {
  EXPECT_EQ(callback_name({{"BT", 5}}), "T");
  EXPECT_EQ(callback_name({{"HWxMx", 5}}), "H");
  EXPECT_EQ(callback_name({{"AHWxMx", 4}, {"BHWxMx", 6}}), "H");
  EXPECT_EQ(callback_name({{"AxMx", 4}, {"HxMx", 6}}), "H");
  EXPECT_EQ(callback_name({{"HxMx", 400}, {"AxMx", 100}}), "H");
}

TEST_F(Samples, RecentWorkIsOfOneLoopAndForgets) {
  RecentWork recent;
  LoopIdentity loop{};
  const auto add = [&](const char* stack, const char* route, Nanos after, Nanos weight, Phase phase = Phase::kPoll) {
    recent.add({{{"", "", "", loop.slot, {"GET", route}, phase}, start_ + after, {of(stack), 1, weight}}},
               start_ + after);
  };
  add("S", "", 0s, 9s, Phase::kStartup);
  add("xAM", "/a", 1s, 300ms);
  add("BM", "/b", 8s, 100ms);
  EXPECT_EQ(recent.of(loop, start_ + 9s).whole, 400ms);
  EXPECT_EQ(recent.of(loop, start_ + 9s).line.function->name, "A");
  EXPECT_EQ(recent.of(loop, start_ + 12s).route.pattern, "/b");
  loop.attached_at = start_ + 9s;
  EXPECT_EQ(recent.of(loop, start_ + 12s).samples, 0);
}

}  // namespace
}  // namespace loopscope
