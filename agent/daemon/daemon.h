#pragma once

#include "agent/api/api_server.h"
#include "agent/daemon/agent_log.h"
#include "agent/daemon/event_queue.h"
#include "agent/daemon/options.h"
#include "agent/daemon/profile_outputs.h"
#include "agent/fleet/fleet.h"
#include "agent/ingest/agent_folder.h"
#include "exporters/otlp/exporter.h"
#include "exporters/prometheus/metrics_server.h"

namespace loopscope {

/// Where an agent pushes to. A setting that is wrong is among the problems of `otlp`, and costs only its own output.
struct Backends {
  otlp::Configuration otlp;
  std::optional<delivery::Destination> pyroscope{};

  /// It sets variables, so it must come before any thread starts.
  static Backends configure(const DiagnosisOptions& options);
};

/// An agent, wired together: the reader's fleet on one side of a queue, and every output on the other.
class Daemon {
 public:
  struct Outputs {
    /// On any thread.
    std::function<void(const char* what, const std::string& why)> complain;
    AgentLog* log = nullptr;
    /// Hears every event, on one thread. At the end it gets the last figures of the loops that are still attached.
    std::function<void(const Event&)> listener{};
  };

  /// Without a state folder there is no store. The methods that serve throw, with a message for the user.
  Daemon(const AgentFolder& folder, const DiagnosisOptions& options, const Backends& backends, Outputs outputs);
  /// Reads and reports all that the probes have sent.
  ~Daemon();

  /// Starts the reader thread, which the other two need.
  void serve_probes();
  /// It needs a store. Returns the TCP port.
  int serve_api(const std::optional<TcpListener>& tcp);
  /// Returns the URL.
  std::string serve_metrics(const Address& address);

 private:
  void publish(Event event);
  void deliver(const Event& event);
  void deliver(const Incident& incident);
  void send_wishes();
  v1::ListLoopsResponse list_loops(Counting counting, const LoopFilter& filter);
  void describe(const FleetSnapshot& fleet, v1::AgentHealth& health);

  const AgentFolder& folder_;
  Thresholds thresholds_;
  ServiceChoice services_;
  std::vector<std::string> setting_problems_;
  Outputs outputs_;
  std::optional<IncidentStore> store_;
  std::optional<otlp::Exporter> traces_;
  ProfileOutputs profiles_;
  SpanFeed span_feed_{[this] { send_wishes(); }};
  StackFeed stack_feed_{[this] { send_wishes(); }};
  std::mutex wishes_mutex_;
  std::atomic<bool> is_streaming_ = false;

  std::mutex health_mutex_;
  std::map<std::string, std::uint64_t> refusals_{
      {Refusal::kMalformed, 0}, {Refusal::kVersion, 0}, {Refusal::kLimit, 0}};
  std::pair<Instant, std::string> last_refusal_;
  HistogramTotals scrape_duration_{};

  Inbox inbox_;
  EventQueue events_{[this](const Event& event) { deliver(event); }};
  Fleet fleet_{thresholds_, inbox_, [this](Event event) { publish(std::move(event)); }, services_};
  std::optional<ProbeServer> probes_;
  std::optional<ApiServer> api_;
  std::list<prometheus::MetricsServer> metrics_;
};

}  // namespace loopscope
