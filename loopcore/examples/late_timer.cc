// A timer is set for 100 ms. At 95 ms a reply arrives, and handling it takes 10 ms. So the timer fires at 105 ms.

#include <loopcore/runtime.h>
#include <chrono>
#include <cstdio>
#include <thread>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

int main() {
  loopcore::Loop loop;
  const auto start = Clock::now();
  const auto elapsed_ms = [start] { return std::chrono::duration<double, std::milli>(Clock::now() - start).count(); };
  double reply_at = 0;

  const loopcore::Timer timeout = loop.set_timeout(
      100ms, [&] { std::printf("{\"reply_at_ms\":%.2f,\"fired_at_ms\":%.2f}\n", reply_at, elapsed_ms()); });

  const auto handle_reply = [&] {
    reply_at = elapsed_ms();
    while (elapsed_ms() < reply_at + 10) continue;
  };
  loop.run_in_pool([start] { std::this_thread::sleep_until(start + 95ms); }).then(handle_reply);

  loop.run();
}
