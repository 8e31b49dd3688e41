#include <csignal>
#include <limits>
#include <thread>

#include "tests/unit/runtime_fixture.h"

namespace loopcore {
namespace {

using Clock = std::chrono::steady_clock;
using LoopTest = RuntimeTest;

TEST_F(LoopTest, DestroyingAHandleCancelsIt) {
  (void)loop_.set_timeout(1ms, noting("timer"));
  (void)loop_.set_interval(1ms, noting("interval"));
  (void)loop_.set_immediate(noting("immediate"));
  EXPECT_EQ(run(), "");
}

TEST_F(LoopTest, AHandleMayBeDestroyedInItsOwnCallback) {
  std::array<Handle, 4> handles;
  const auto self_destroying = [&](std::size_t which) {
    return [&, which, capture = std::string(100, 'x')] {
      handles.at(which) = {};
      note(capture.substr(0, 1));  // The captures must outlive the call.
    };
  };
  handles[0] = loop_.set_timeout(1ms, self_destroying(0));
  handles[1] = loop_.set_interval(1ms, self_destroying(1));
  handles[2] = loop_.set_immediate(self_destroying(2));
  handles[3] = loop_.on_signal(SIGUSR1, self_destroying(3));
  handles[3].ref();
  raise(SIGUSR1);
  EXPECT_EQ(run(), "x x x x");
}

TEST_F(LoopTest, UnreferencedWorkRunsButKeepsNothingAlive) {
  Timer never = loop_.set_timeout(1h, noting("never"));
  Timer early = loop_.set_timeout(1ms, noting("early"));
  Timer kept = loop_.set_timeout(20ms, noting("kept"));
  const Handle signal = loop_.on_signal(SIGUSR1, noting("signal"));
  for (Timer* timer : {&never, &early, &kept}) timer->unref();
  kept.ref();
  EXPECT_EQ(run(), "early kept");
  Handle immediate = loop_.set_immediate(noting("immediate"));
  immediate.unref();
  EXPECT_EQ(run(), "early kept");
}

TEST_F(LoopTest, RefreshRestartsTheDelayAndRevivesAFiredTimer) {
  Clock::time_point refreshed;
  int firings = 0;
  Timer timer = loop_.set_timeout(20ms, [&] {
    EXPECT_GE(Clock::now() - refreshed, 20ms);
    refreshed = Clock::now();
    if (++firings == 1) timer.refresh();
  });
  block_for(15ms);
  refreshed = Clock::now();
  timer.refresh();
  run();
  EXPECT_EQ(firings, 2);
  timer.refresh();
  run();
  timer.cancel();
  timer.refresh();
  run();
  EXPECT_EQ(firings, 3);
}

TEST_F(LoopTest, EveryDelayOutOfRangeIs1Ms) {
  using Limits = std::numeric_limits<double>;
  for (const Delay delay :
       {Delay{Limits::quiet_NaN()}, Delay{Limits::infinity()}, Delay{0.5}, Delay{std::chrono::hours::max()}}) {
    loop_.set_timeout(delay, noting("short")).detach();
  }
  loop_.set_timeout(2ms, noting("2ms")).detach();
  Timer longest = loop_.set_timeout(2147483647ms, noting("longest"));
  longest.unref();
  EXPECT_EQ(run(), "short short short short 2ms");
}

TEST_F(LoopTest, AnExceptionFromAnyCallbackGoesToTheHandlerAndTheRestRuns) {
  int caught = 0;
  loop_.on_error([&](const std::exception_ptr&) { ++caught; });
  const auto fail = [] { throw std::runtime_error("failed"); };
  loop_.next_tick(fail);
  loop_.queue_microtask(fail);
  loop_.set_immediate(fail).detach();
  loop_.set_immediate(noting("ran")).detach();
  loop_.set_timeout(1ms, fail).detach();
  loop_.set_timeout(1ms, noting("ran")).detach();
  loop_.poster().post(fail);
  loop_.run_in_pool(fail);
  EXPECT_EQ(run(), "ran ran");
  EXPECT_EQ(caught, 6);
}

TEST_F(LoopTest, WithNoHandlerRunThrowsAndCanBeCalledAgain) {
  const Timer later = loop_.set_timeout(1ms, [&] {
    loop_.set_timeout(1ms, noting("later")).detach();
    throw std::out_of_range("failed");
  });
  EXPECT_THROW(run(), std::out_of_range);
  EXPECT_EQ(run(), "later");
}

TEST_F(LoopTest, StopEndsOneRunOnly) {
  int ticks = 0;
  Timer interval = loop_.set_interval(1ms, [&] {
    if (++ticks % 3 == 0) loop_.stop();
  });
  run();
  run();
  EXPECT_EQ(ticks, 6);
}

TEST_F(LoopTest, MisuseIsRefused) {
  EXPECT_THROW(Loop second, std::logic_error);
  EXPECT_THROW(loop_.next_tick({}), std::invalid_argument);
  EXPECT_THROW((void)loop_.on_signal(SIGKILL, [] {}), std::system_error);
  loop_.next_tick([&] { loop_.run(); });
  EXPECT_THROW(run(), std::logic_error);
}

TEST_F(LoopTest, PostsFromThreadsAllArriveEachInOrder) {
  std::array<int, 4> next{};
  std::vector<std::jthread> threads;
  threads.reserve(next.size());
  for (int& expected : next) {
    threads.emplace_back([&expected, poster = loop_.poster()] {
      for (int i = 0; i < 2000; ++i) poster.post([&expected, i] { EXPECT_EQ(expected++, i); });
    });
  }
  run();
  EXPECT_THAT(next, testing::Each(2000));
}

Promise<> wait_forever(Loop& loop, std::shared_ptr<int> /*held*/) { co_await loop.sleep(1h); }

Promise<> accept_forever(Loop& loop, std::shared_ptr<int> /*held*/) {
  auto server = co_await net::listen(loop, "127.0.0.1", 0);
  loop.stop();
  (void)co_await server->accept();
}

TEST(LoopLifetime, DestructionCallsNothingFreesEverythingAndLeavesHandlesSafe) {
  const auto held = std::make_shared<int>();
  Timer timer;
  Handle immediate;
  Handle signal;
  std::optional<Poster> poster;
  {
    Loop loop;
    accept_forever(loop, held);
    loop.run();
    const auto never = [held] { ADD_FAILURE() << "a callback ran"; };
    timer = loop.set_interval(1ms, never);
    immediate = loop.set_immediate(never);
    signal = loop.on_signal(SIGUSR1, [] {});
    poster = loop.poster();
    poster->post(never);
    loop.next_tick(never);
    loop.set_timeout(1ms, never).detach();
    wait_forever(loop, held);
    for (int i = 0; i < 50; ++i) loop.run_in_pool([] { std::this_thread::sleep_for(1ms); }).then(never);
    dns::lookup(loop, "localhost").then([never](const auto&) { never(); });
    block_for(3ms);
  }
  EXPECT_EQ(held.use_count(), 1);
  timer.refresh();
  timer.unref();
  immediate.unref();
  signal.ref();
  EXPECT_FALSE(poster->post([] {}));
}

TEST(LoopLifetime, EachThreadCanHaveOneWithOrWithoutTheProbe) {
  std::atomic<int> results = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&results, i] {
        Loop loop({.probe = i % 2 == 0});
        loop.sleep(2ms).then([&] { return loop.run_in_pool([] { return 10; }); }).then([&](int result) {
          results += result;
        });
        loop.run();
      });
    }
  }
  EXPECT_EQ(results, 40);
}

}  // namespace
}  // namespace loopcore
