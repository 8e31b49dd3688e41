// The expected orders were observed on Node 10 and on Node 20.

#include <functional>

#include "tests/unit/runtime_fixture.h"

namespace loopcore {
namespace {

using testing::AnyOf;

class Ordering : public testing::WithParamInterface<Drain>, public RuntimeTest {
 protected:
  Ordering() : RuntimeTest(GetParam()) {}

  static const char* by_rule(const char* per_callback, const char* per_phase) {
    return GetParam() == Drain::kAfterEachCallback ? per_callback : per_phase;
  }

  void race() {
    loop_.set_timeout(0ms, noting("timer")).detach();
    loop_.set_immediate(noting("immediate")).detach();
  }
};

TEST_P(Ordering, RaceFromMain) {
  race();
  EXPECT_THAT(run(), AnyOf("timer immediate", "immediate timer"));
}

TEST_P(Ordering, RaceFromMainThenBlock) {
  race();
  block_for(20ms);
  EXPECT_EQ(run(), "timer immediate");
}

TEST_P(Ordering, RaceFromIo) {
  fs::stat(loop_, "/").then([&](const auto&) { race(); });
  EXPECT_EQ(run(), "immediate timer");
}

TEST_P(Ordering, RaceFromTimer) {
  loop_.set_timeout(0ms, [&] { race(); }).detach();
  EXPECT_EQ(run(), "immediate timer");
}

TEST_P(Ordering, RaceFromImmediate) {
  loop_.set_immediate([&] { race(); }).detach();
  EXPECT_THAT(run(), AnyOf("timer immediate", "immediate timer"));
}

TEST_P(Ordering, RaceFromImmediateThenBlock) {
  const Handle immediate = loop_.set_immediate([&] {
    race();
    block_for(20ms);
  });
  EXPECT_EQ(run(), "timer immediate");
}

TEST_P(Ordering, ReadFileAfterBlock) {
  loop_.set_timeout(10ms, noting("timer")).detach();
  fs::read_file(loop_, "/proc/self/stat").then([&](const auto& text) { note(text ? "read" : "failed"); });
  loop_.set_immediate(noting("immediate")).detach();
  block_for(50ms);
  EXPECT_EQ(run(), "timer immediate read");
}

TEST_P(Ordering, MicrotaskBetweenTimers) {
  std::vector<Timer> timers;
  for (const std::string number : {"1", "2"}) {
    timers.push_back(loop_.set_timeout(1ms, [this, number] {
      note("timer" + number);
      Promise<>::resolved().then([this, number] { note("micro" + number); });
    }));
  }
  block_for(5ms);
  EXPECT_EQ(run(), by_rule("timer1 micro1 timer2 micro2", "timer1 timer2 micro1 micro2"));
}

TEST_P(Ordering, TickBetweenImmediates) {
  const Handle first = loop_.set_immediate([&] {
    note("first");
    loop_.set_immediate(noting("nested")).detach();
    loop_.next_tick(noting("tick"));
  });
  const Handle second = loop_.set_immediate(noting("second"));
  EXPECT_EQ(run(), by_rule("first tick second nested", "first second tick nested"));
}

TEST_P(Ordering, TicksBeforeMicrotasks) {
  loop_.queue_microtask([&] {
    note("micro1");
    loop_.next_tick(noting("tick3"));
    loop_.queue_microtask(noting("micro2"));
  });
  loop_.next_tick([&] {
    note("tick1");
    loop_.next_tick(noting("tick2"));
  });
  note("sync");
  EXPECT_EQ(run(), "sync tick1 tick2 micro1 micro2 tick3");
}

TEST_P(Ordering, OutOfRangeDelaysBecome1Ms) {
  // Armed last, so that no pause in between can make it due first.
  for (const long delay : {0L, -5L, 1L << 31}) {
    loop_.set_timeout(std::chrono::milliseconds{delay}, [this, delay] { note(std::to_string(delay)); }).detach();
  }
  loop_.set_timeout(20ms, noting("20ms")).detach();
  EXPECT_EQ(run(), "0 -5 2147483648 20ms");
}

TEST_P(Ordering, CloseAfterCheck) {
  net::Server server;
  net::listen(loop_, "127.0.0.1", 0).then([&](Result<net::Server> listening) {
    server = std::move(*listening);
    net::connect(loop_, "127.0.0.1", server.local_address()->port);
    server.accept().then([&](Result<net::Socket> socket) {
      socket->close([&] {
        note("close");
        server.close();
      });
      loop_.set_immediate(noting("immediate")).detach();
      loop_.next_tick(noting("tick"));
    });
  });
  EXPECT_EQ(run(), "tick immediate close");
}

TEST_P(Ordering, ListenerAddedAfterListen) {
  auto listening = net::listen(loop_, "127.0.0.1", 0);
  std::move(listening).then([&](const auto& server) { note(server ? "listening" : "failed"); });
  note("sync");
  EXPECT_EQ(run(), "sync listening");
}

TEST_P(Ordering, EmitDeferredByTick) {
  std::function<void(const char*)> listener;
  const auto emit = [&](const char* label) {
    if (listener) listener(label);
  };
  emit("eager");
  loop_.next_tick([&] { emit("deferred"); });
  listener = [&](const char* label) { note(label); };
  EXPECT_EQ(run(), "deferred");
}

// Node 10 loses the interval. That is a bug of its own, and no part of the rule.
TEST_P(Ordering, IntervalSurvivesThrow) {
  int runs = 0;
  loop_.on_error([&](const std::exception_ptr&) { note("caught"); });
  Timer interval = loop_.set_interval(5ms, [&] {
    note("run" + std::to_string(++runs));
    if (runs == 1) throw std::runtime_error("the first run fails");
    interval.cancel();
  });
  EXPECT_EQ(run(), "run1 caught run2");
}

TEST_P(Ordering, BeforeExitRevivesLoop) {
  loop_.on_before_exit([&] {
    loop_.on_before_exit({});
    note("beforeExit");
    loop_.set_timeout(1ms, noting("timer")).detach();
  });
  EXPECT_EQ(run(), "beforeExit timer");
}

INSTANTIATE_TEST_SUITE_P(BothRules, Ordering, testing::Values(Drain::kAfterEachCallback, Drain::kAfterEachPhase));

}  // namespace
}  // namespace loopcore
