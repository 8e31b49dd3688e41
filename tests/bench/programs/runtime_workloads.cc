// The workloads of node-workloads.js and the echo server, on the runtime. Usage: runtime_workloads NAME
// Each answers SIGUSR2 with its steps and its CPU time so far.

#include <loopcore/runtime.h>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <functional>
#include <map>
#include <string>

namespace {

using loopcore::Loop;
using loopcore::Promise;
namespace net = loopcore::net;

constexpr long kTicksPerBatch = 20'000;
constexpr long kTimersPerBatch = 1'000'000;

long steps = 0;
bool is_marked = false;

void answer_mark() {
  if (!std::exchange(is_marked, false)) return;
  std::printf("{\"steps\":%ld,\"cpu\":%f}\n", steps, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

void immediates(Loop& loop) {
  ++steps;
  answer_mark();
  loop.set_immediate([&loop] { immediates(loop); }).detach();
}

void ticks(Loop& loop) {
  if (++steps % kTicksPerBatch != 0) return loop.next_tick([&loop] { ticks(loop); });
  answer_mark();
  loop.set_immediate([&loop] { ticks(loop); }).detach();
}

void timers(Loop& loop) {
  answer_mark();
  const auto fire = [&loop] {
    if (++steps % kTimersPerBatch == 0) loop.set_immediate([&loop] { timers(loop); }).detach();
  };
  for (long i = 0; i < kTimersPerBatch; ++i) loop.set_timeout(std::chrono::milliseconds{1 + i % 10}, fire).detach();
}

Promise<> echo(net::Socket client) {
  for (;;) {
    auto bytes = co_await client.read();
    if (!bytes || bytes->empty()) co_return;
    if (!co_await client.write(std::move(*bytes))) co_return;
    ++steps;
    answer_mark();
  }
}

Promise<> serve(Loop& loop) {
  auto listening = co_await net::listen(loop, "127.0.0.1", 0);
  std::printf("{\"ready\":true,\"port\":%d}\n", listening.value().local_address()->port);
  for (;;) {
    auto client = co_await listening.value().accept();
    if (client) echo(std::move(*client));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Loop loop;
  const auto marks = loop.on_signal(SIGUSR2, [] { is_marked = true; });
  const std::string name = argc > 1 ? argv[1] : "";
  const std::map<std::string, void (*)(Loop&)> chains{{"immediates", immediates}, {"ticks", ticks}, {"timers", timers}};
  if (name == "echo") {
    serve(loop);
  } else {
    std::puts("{\"ready\":true}");
    loop.set_immediate([&] { chains.at(name)(loop); }).detach();
  }
  loop.run();
}
