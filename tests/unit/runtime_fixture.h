#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <loopcore/runtime.h>
#include <chrono>
#include <string>

namespace loopcore {

using namespace std::chrono_literals;

inline void block_for(std::chrono::milliseconds duration) {
  for (const auto end = std::chrono::steady_clock::now() + duration; std::chrono::steady_clock::now() < end;) continue;
}

/// A loop, and a record of what ran on it.
class RuntimeTest : public testing::Test {
 protected:
  explicit RuntimeTest(Drain drain = Drain::kAfterEachCallback) : loop_({.drain = drain}) {}

  void note(const std::string& label) { order_ += (order_.empty() ? "" : " ") + label; }
  auto noting(const char* label) {
    return [this, label] { note(label); };
  }

  std::string run() {
    loop_.run();
    return order_;
  }

  /// Fails unless the coroutine gets to its end.
  void run(Promise<> task) {
    bool finished = false;
    std::move(task).then([&] { finished = true; });
    loop_.run();
    EXPECT_TRUE(finished);
  }

  std::string order_;
  Loop loop_;
};

}  // namespace loopcore
