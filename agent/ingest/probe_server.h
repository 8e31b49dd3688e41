#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "agent/core/refusal.h"
#include "agent/ingest/inbox.h"
#include "agent/ingest/probe_message.h"
#include "agent/ingest/process_files.h"
#include "agent/ingest/segment_reader.h"

namespace loopscope {

/// Asks a process's helper thread. It never waits: what does not fit in the socket is dropped.
using AskProbe = std::function<void(Question, std::uint32_t loop_number)>;

/// What the server tells of the processes. All calls come from its thread, and segment_offered may throw Refusal.
class ProbeEvents {
 public:
  virtual void process_connected(ConnectionId id, ProcessInfo info, AskProbe ask) = 0;
  virtual void segment_offered(ConnectionId id, SegmentReader segment) = 0;
  virtual void file_received(ConnectionId id, ProcessFiles::Kind kind, PassedFile untrusted) = 0;
  virtual void evidence_received(ConnectionId id, std::variant<SampleReply, SymbolWork> evidence) = 0;
  /// The connection has closed. `at` is the last moment at which the process can be taken to have been there.
  virtual void process_leaving(ConnectionId id, Instant at) = 0;
  /// Follows process_leaving. Unless it `died`, it only detached.
  virtual void process_left(ConnectionId id, bool died) = 0;
  virtual void refused(const Refusal& refusal, std::optional<uid_t> peer) = 0;
  struct NextTick {
    bool is_wanted = false;  ///< Even with no process connected.
    Instant at_latest = Instant::max();
    /// If this is later, ticks are left out until then, or until anything is heard.
    Instant dozes_until{};
  };
  virtual NextTick tick() = 0;

 protected:
  ~ProbeEvents() = default;
};

/// Accepts probes on the agent's Unix socket, and ticks while any is connected. Its thread is the reader thread.
class ProbeServer {
 public:
  static constexpr std::size_t kMostConnections = 4096;

  /// Throws std::system_error.
  ProbeServer(const std::filesystem::path& socket_path, Nanos tick_every, ProbeEvents& events, Inbox& inbox);
  /// First reads all that has been sent, so that nothing of a process that has just exited is missed.
  ~ProbeServer();

 private:
  struct Connection {
    Descriptor socket;
    uid_t peer;
    Instant since;                         ///< When it opened or, once it has, closed.
    std::optional<ProcessInfo> process{};  ///< Once it has greeted.
    PassedFile pidfd{};
  };

  void run();
  int handle_events(int timeout_ms);
  void watch(int descriptor, std::uint64_t key);
  void unwatch(int descriptor);
  void accept_connections();
  void read_messages(ConnectionId id, Connection& connection);
  void handle_message(ConnectionId id, Connection& connection, ProbeMessage message);
  void close_socket(ConnectionId id, Connection& connection);
  void forget(ConnectionId id, bool died);
  void stop_dozing();
  void tick();

  ProbeEvents& events_;
  Inbox& inbox_;
  Nanos tick_every_;
  Descriptor listener_;
  Descriptor epoll_;
  std::map<ConnectionId, Connection> connections_;
  ConnectionId next_id_;
  Instant last_tick_;
  Instant next_tick_;
  Instant dozes_until_;
  bool accepting_ = true;
  bool wants_ticks_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace loopscope
