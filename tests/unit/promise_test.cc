#include <thread>

#include "tests/unit/runtime_fixture.h"

namespace loopcore {
namespace {

using PromiseTest = RuntimeTest;

TEST_F(PromiseTest, ValuesThatCannotBeCopiedPassAlongAChain) {
  Promise<std::unique_ptr<int>>::resolved(std::make_unique<int>(20))
      .then([&](std::unique_ptr<int> number) {
        return loop_.run_in_pool([number = std::move(number)] { return *number + 1; });
      })
      .then([&](int number) { note(std::to_string(number)); });
  EXPECT_EQ(run(), "21");
}

TEST_F(PromiseTest, AFailureSkipsThenAndReachesOtherwise) {
  loop_.run_in_pool([]() -> int { throw std::runtime_error("failed"); })
      .then([&](int number) { return note("skipped"), number; })
      .otherwise([](const std::exception_ptr&) { return 7; })
      .then([&](int number) { note(std::to_string(number)); });
  EXPECT_EQ(run(), "7");
}

struct Gate : std::suspend_always {
  std::coroutine_handle<> waiting;
  void await_suspend(std::coroutine_handle<> coroutine) { waiting = coroutine; }
};

Promise<> wait_at(Gate& gate, bool& has_request) {
  co_await gate;
  has_request = detail::running_strand->request != nullptr || detail::running_strand->caller != nullptr;
}

Promise<> open_for_request(Gate& gate) {
  co_await serving({"GET", "/open"});
  gate.waiting.resume();
}

TEST_F(PromiseTest, ACoroutineThatAnotherResumesDoesNotGetItsRequest) {
  Gate gate;
  bool has_request = true;
  wait_at(gate, has_request);
  open_for_request(gate);
  EXPECT_FALSE(has_request);
  EXPECT_EQ(detail::running_strand, nullptr);
}

Promise<int> fail_later(Loop& loop) {
  co_await loop.sleep(1ms);
  throw std::out_of_range("failed");
}

TEST_F(PromiseTest, AwaitThrowsWhatTheOtherCoroutineThrew) {
  const auto task = [&]() -> Promise<> {
    try {
      co_await fail_later(loop_);
    } catch (const std::out_of_range&) {
      note("caught");
    }
  };
  run(task());
  EXPECT_EQ(order_, "caught");
}

TEST_F(PromiseTest, AFailureThatNobodyTakesIsNotLost) {
  fail_later(loop_);
  EXPECT_THROW(run(), std::out_of_range);
}

TEST_F(PromiseTest, AwaitResumesAsAMicrotaskEvenIfTheValueIsThere) {
  const auto task = [&]() -> Promise<> {
    note("started");
    co_await Promise<>::resolved();
    note("resumed");
  };
  task();
  loop_.next_tick(noting("tick"));
  loop_.queue_microtask(noting("micro"));
  note("sync");
  EXPECT_EQ(run(), "started sync tick resumed micro");
}

TEST_F(PromiseTest, OnlyTheFirstSettlingCountsAndADroppedResolverBreaksItsPromise) {
  Resolver<int> resolver;
  resolver.promise().then([&](int number) { note(std::to_string(number)); });
  resolver.resolve(1);
  resolver.resolve(2);
  resolver.promise().then([&](int) { note("unexpected"); });
  resolver = {};
  EXPECT_THROW(run(), BrokenPromise);
  EXPECT_EQ(order_, "1");
}

TEST_F(PromiseTest, WorkRunsOffTheLoopsThreadAndItsResultOnIt) {
  const auto own = std::this_thread::get_id();
  loop_.run_in_pool([] { return std::this_thread::get_id(); }).then([&](std::thread::id worker) {
    note(worker != own && std::this_thread::get_id() == own ? "right" : "wrong");
  });
  EXPECT_EQ(run(), "right");
}

TEST_F(PromiseTest, ALongChainNeedsNoDeepStack) {
  Resolver<int> resolver;
  Promise<int> chain = resolver.promise();
  for (int i = 0; i < 100'000; ++i) chain = std::move(chain).then([](int number) { return number + 1; });
  std::move(chain).then([&](int number) { note(std::to_string(number)); });
  resolver.resolve(0);
  EXPECT_EQ(run(), "100000");
}

}  // namespace
}  // namespace loopcore
