// Sends back whatever it is sent, until SIGINT or SIGTERM. Usage: echo_server [PORT]

#include <loopcore/runtime.h>
#include <csignal>
#include <cstdio>
#include <string>

using loopcore::Promise;
namespace net = loopcore::net;

Promise<> echo(net::Socket client) {
  for (;;) {
    auto bytes = co_await client.read();
    if (!bytes || bytes->empty()) co_return;
    // Awaiting the write is the back-pressure: a client that does not read is not read from.
    const auto written = co_await client.write(std::move(*bytes));
    if (!written) co_return;
  }
}

Promise<> serve(loopcore::Loop& loop, std::uint16_t port) {
  auto listening = co_await net::listen(loop, "127.0.0.1", port);
  net::Server& server = listening.value();  // Throws if the port is taken.
  std::printf("{\"port\":%d}\n", server.local_address()->port);
  std::fflush(stdout);
  for (;;) {
    auto client = co_await server.accept();
    if (client) echo(std::move(*client));
  }
}

int main(int argc, char** argv) try {
  loopcore::Loop loop({.service_name = "echo"});
  const auto on_interrupt = loop.on_signal(SIGINT, [&] { loop.stop(); });
  const auto on_terminate = loop.on_signal(SIGTERM, [&] { loop.stop(); });
  serve(loop, static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 0));
  loop.run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "echo_server: %s\n", error.what());
  return 1;
}
