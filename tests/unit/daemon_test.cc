// All of the agent's threads at once, with a real probe. Under ThreadSanitizer, this is what checks their sharing.

#include "agent/daemon/daemon.h"

#include <gmock/gmock.h>
#include <httplib.h>

#include "loopcore/loop.h"

namespace loopscope {
namespace {

using testing::HasSubstr;

/// An OTLP backend that keeps all that it is sent.
class Backend {
 public:
  Backend() {
    server_.Post("/v1/traces", [this](const httplib::Request& request, httplib::Response&) {
      const std::lock_guard lock(mutex_);
      received_ += request.body;
    });
    url = "http://127.0.0.1:" + std::to_string(server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend() {
    server_.stop();
    thread_.join();
  }

  std::string received() {
    const std::lock_guard lock(mutex_);
    return received_;
  }

  std::string url;

 private:
  httplib::Server server_;
  std::mutex mutex_;
  std::string received_;
  std::thread thread_;
};

[[gnu::noinline]] void sleep_until_blamed(const std::atomic<bool>& is_blamed) {
  for (int naps = 0; naps < 100 && !is_blamed; ++naps) usleep(300'000);
}

TEST(Daemon, AStallReachesEveryOutputWhileScrapersAsk) {
  std::string root = testing::TempDir() + "loopscope-daemon-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  Backend backend;
  setenv("LOOPSCOPE_DIR", root.c_str(), 1);
  setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url.c_str(), 1);
  setenv("no_proxy", "*", 1);

  std::atomic<bool> is_blamed = false;
  std::atomic<bool> was_seen_blocked = false;
  const auto listen = [&](const Event& event) {
    const auto* incident = std::get_if<std::shared_ptr<const Incident>>(&event);
    if (incident != nullptr && (*incident)->culprit && was_seen_blocked) is_blamed = true;
  };
  {
    // It outlives the agent's threads. libuv closes descriptors behind TSan's back, which makes their reuse look racy.
    std::optional<loopcore::Loop> watched;
    const AgentFolder folder(root);
    AgentLog log;
    const auto complain = [](const char* what, const std::string& why) { ADD_FAILURE() << what << ": " << why; };
    Daemon daemon(folder, {.state_folder = root}, Backends::configure({}), {complain, &log, listen});
    daemon.serve_probes();
    const std::string url = daemon.serve_metrics({"127.0.0.1", 0});
    const auto scrape = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::string body = httplib::Client(url.substr(0, url.rfind('/'))).Get("/metrics")->body;
        const std::size_t series = body.find("\nloopscope_blocked_seconds{");
        if (series != std::string::npos && std::stod(body.substr(body.find("} ", series) + 2)) > 0)
          was_seen_blocked = true;
      }
    };
    loopcore::Loop& loop = watched.emplace();
    const auto timer = loop.set_timeout(1ms, [&] { sleep_until_blamed(is_blamed); });
    const std::array scrapers{std::jthread(scrape), std::jthread(scrape)};
    loop.run();
  }

  EXPECT_TRUE(is_blamed);
  EXPECT_THAT(backend.received(), HasSubstr("sleep_until_blamed"));
  const v1::Incident stored = IncidentDatabase::open_for_reading(root).list({}).incidents(0);
  EXPECT_EQ(stored.state(), "ended");
  EXPECT_THAT(stored.culprit().function(), HasSubstr("sleep_until_blamed"));
  std::filesystem::remove_all(root);
}

TEST(EventQueue, AStuckOutputCostsSpansWhichAreCountedAndNoIncident) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::uint64_t delivered = 0;
  std::uint64_t missed = 0;
  int incidents = 0;
  {
    EventQueue queue([&](const Event& event) {
      released.wait();
      const auto* seen = std::get_if<SpansSeen>(&event);
      if (seen == nullptr) return void(++incidents);
      delivered += seen->spans.size();
      missed += seen->missed;
    });
    for (int i = 0; i < 200; ++i) queue.push(SpansSeen{nullptr, std::vector<Span>(1000)});
    queue.push(std::make_shared<const Incident>());
    release.set_value();
  }
  EXPECT_EQ(delivered + missed, 200'000U);
  EXPECT_GT(missed, 0U);
  EXPECT_EQ(incidents, 1);
}

}  // namespace
}  // namespace loopscope
