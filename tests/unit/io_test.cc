#include <unistd.h>

#include "tests/unit/runtime_fixture.h"

namespace loopcore {
namespace {

using std::errc;

class IoTest : public RuntimeTest {
 protected:
  IoTest() {
    std::string pattern = testing::TempDir() + "io-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  ~IoTest() override { std::filesystem::remove_all(folder_); }

  /// Leaves the two ends in near_ and far_.
  Promise<> connect_over_tcp(std::string host) {
    auto server = co_await net::listen(loop_, host, 0);
    auto accepting = server->accept();
    const std::uint16_t port = server->local_address()->port;
    near_ = (co_await net::connect(loop_, host, port)).value();
    far_ = (co_await accepting).value();
  }

  static Promise<std::string> read_all(net::Socket& socket) {
    std::string all;
    for (;;) {
      auto bytes = co_await socket.read();
      if (bytes->empty()) co_return all;
      all += *bytes;
    }
  }

  fs::Path folder_;
  net::Socket near_;
  net::Socket far_;
};

TEST_F(IoTest, Files) {
  const auto task = [&]() -> Promise<> {
    const fs::Path first = folder_ / "a/b/first";
    const fs::Path second = folder_ / "a/second";
    const std::string large = std::string(200'000, 'x') + '\0' + "end";
    (co_await fs::make_folder(loop_, first.parent_path())).value();
    (co_await fs::write_file(loop_, first, large)).value();
    (co_await fs::rename(loop_, first, second)).value();
    auto text = co_await fs::read_file(loop_, second);
    EXPECT_EQ(*text, large);
    auto names = co_await fs::list(loop_, second.parent_path());
    EXPECT_THAT(*names, testing::ElementsAre("b", "second"));

    auto file = co_await fs::open(loop_, second, O_RDWR);
    (co_await file->write("ab", 1)).value();
    (co_await file->sync()).value();
    text = co_await file->read(4);
    EXPECT_EQ(*text, "xabx");
    auto status = co_await fs::stat(loop_, second);
    EXPECT_EQ(status->st_size, 200'004);

    (co_await fs::remove(loop_, second)).value();
    text = co_await fs::read_file(loop_, second);
    EXPECT_EQ(text.error(), errc::no_such_file_or_directory);
    text = co_await fs::read_file(loop_, folder_);
    EXPECT_EQ(text.error(), errc::is_a_directory);
    const auto written = co_await fs::write_file(loop_, "/dev/full", "x");
    EXPECT_EQ(written.error(), errc::no_space_on_device);
  };
  run(task());
}

TEST_F(IoTest, Lookups) {
  const auto task = [&]() -> Promise<> {
    auto found = co_await dns::lookup(loop_, "localhost");
    EXPECT_THAT(*found, testing::Contains("127.0.0.1"));
    found = co_await dns::lookup(loop_, "");
    EXPECT_EQ(found.error(), errc::invalid_argument);
  };
  run(task());
}

TEST_F(IoTest, BothDirectionsOfTcpWorkAfterOneHasEnded) {
  const auto task = [&](std::string host) -> Promise<> {
    co_await connect_over_tcp(host);
    EXPECT_EQ(far_.peer_address()->port, near_.local_address()->port);
    near_.write("ask");
    near_.end();
    const std::string question = co_await read_all(far_);
    const auto written = co_await far_.write(question + "ed");
    EXPECT_TRUE(written);
    far_.close();
    const std::string answer = co_await read_all(near_);
    EXPECT_EQ(answer, "asked");
  };
  for (const char* host : {"127.0.0.1", "::1", "localhost"}) run(task(host));
}

TEST_F(IoTest, FailuresToConnectAndToListenAreValues) {
  const auto task = [&]() -> Promise<> {
    auto server = co_await net::listen(loop_, "127.0.0.1", 0);
    const std::uint16_t port = server->local_address()->port;
    const auto second = co_await net::listen(loop_, "127.0.0.1", port);
    EXPECT_EQ(second.error(), errc::address_in_use);
    server->close();
    auto socket = co_await net::connect(loop_, "127.0.0.1", port);
    EXPECT_EQ(socket.error(), errc::connection_refused);
    const std::string missing = folder_ / "missing";
    socket = co_await net::connect_pipe(loop_, missing);
    EXPECT_EQ(socket.error(), errc::no_such_file_or_directory);
    const std::string overlong(200, 'x');
    server = co_await net::listen_pipe(loop_, overlong);
    EXPECT_EQ(server.error(), errc::filename_too_long);
  };
  run(task());
}

TEST_F(IoTest, AReaderThatPausesHoldsBackItsWriterAndLosesNothing) {
  constexpr std::size_t kChunk = 1U << 20U;
  constexpr int kChunks = 64;
  int written = 0;
  const auto writer = [&]() -> Promise<> {
    for (; written < kChunks; ++written) {
      std::string chunk(kChunk, static_cast<char>(written));
      (co_await near_.write(std::move(chunk))).value();
    }
    near_.close();
  };
  const auto task = [&]() -> Promise<> {
    co_await connect_over_tcp("127.0.0.1");
    writer();
    auto first = co_await far_.read();
    for (int before = -1; before != written;) {
      before = written;
      co_await loop_.sleep(30ms);
    }
    EXPECT_LT(written, kChunks);
    EXPECT_GT(near_.unsent_bytes(), 0U);

    auto second = co_await far_.read();
    EXPECT_LE(second->size(), 128U * 1024);
    const std::string rest = co_await read_all(far_);
    const std::string all = *first + *second + rest;
    EXPECT_EQ(all.size(), kChunk * kChunks);
    for (std::size_t chunk = 0; chunk < kChunks; ++chunk) EXPECT_EQ(all.at(chunk * kChunk), static_cast<char>(chunk));
  };
  run(task());
}

TEST_F(IoTest, ClosingEndsWhatWaitsAndWritingToAClosedPeerRaisesNoSignal) {
  const auto task = [&]() -> Promise<> {
    co_await connect_over_tcp("127.0.0.1");
    auto reading = far_.read();
    auto read = co_await far_.read();
    EXPECT_EQ(read.error(), errc::connection_already_in_progress);
    auto writing = far_.write(std::string(64U << 20U, 'x'));
    far_ = {};
    read = co_await reading;
    EXPECT_EQ(read.error(), errc::operation_canceled);
    auto written = co_await writing;
    EXPECT_EQ(written.error(), errc::operation_canceled);
    written = co_await far_.write("x");
    EXPECT_EQ(written.error(), errc::bad_file_descriptor);
    while (written.error() != errc::broken_pipe) written = co_await near_.write("x");
  };
  run(task());
}

TEST_F(IoTest, UnixSocketsAndPipes) {
  const auto task = [&]() -> Promise<> {
    const std::string path = folder_ / "socket";
    auto server = co_await net::listen_pipe(loop_, path);
    near_ = (co_await net::connect_pipe(loop_, path)).value();
    far_ = (co_await server->accept()).value();
    server->close();
    EXPECT_FALSE(std::filesystem::exists(path));
    for (int round = 0; round < 2; ++round) {
      const std::string kind = round == 0 ? "socket" : "pipe";
      const auto written = co_await near_.write(kind);
      EXPECT_TRUE(written);
      near_.close();
      const std::string received = co_await read_all(far_);
      EXPECT_EQ(received, kind);

      std::array<int, 2> ends{};
      EXPECT_EQ(pipe(ends.data()), 0);
      far_ = net::open_pipe(loop_, ends[0]).value();
      near_ = net::open_pipe(loop_, ends[1]).value();
    }
  };
  run(task());
}

}  // namespace
}  // namespace loopcore
