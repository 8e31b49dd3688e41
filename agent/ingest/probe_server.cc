#include "agent/ingest/probe_server.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <system_error>
#include <vector>

namespace loopscope {
namespace {

using loopcore::now;

// Keys of epoll events. Any other is a connection's id.
constexpr std::uint64_t kListener = 0;
constexpr std::uint64_t kInbox = 1;
constexpr ConnectionId kFirstId = 2;

/// A dying process closes its socket a moment before its pidfd says so.
constexpr Nanos kTimeToDie = 1s;
constexpr Nanos kTimeToGreet = 10s;
/// Per connection and turn, so that a flood from one holds up no other.
constexpr int kMessagesAtOnce = 16;

int checked(int result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

Descriptor listen_at(const std::filesystem::path& path) {
  const std::string what = "cannot listen at " + path.string();
  Descriptor listener(checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), what));
  const sockaddr_un address = segment::socket_address(path.string()).value();
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), what);
  // Whoever may enter the folder may send segments. That lets them read nothing.
  checked(chmod(path.c_str(), 0666), what);
  checked(listen(listener.get(), SOMAXCONN), what);
  return listener;
}

/// Adding any other file to epoll would ask its file system.
bool is_pidfd(int untrusted) {
  siginfo_t unused{};
  return untrusted >= 0 &&
         (waitid(P_PIDFD, static_cast<id_t>(untrusted), &unused, WEXITED | WNOHANG | WNOWAIT) == 0 || errno != EBADF);
}

void send_request(int socket, const segment::Request& request) {
  send(socket, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

ProbeServer::ProbeServer(const std::filesystem::path& socket_path, Nanos tick_every, ProbeEvents& events, Inbox& inbox)
    : events_(events),
      inbox_(inbox),
      tick_every_(tick_every),
      listener_(listen_at(socket_path)),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      next_id_(kFirstId) {
  watch(listener_.get(), kListener);
  watch(checked(inbox.bell(), "eventfd"), kInbox);
  thread_ = std::thread([this] { run(); });
}

ProbeServer::~ProbeServer() {
  inbox_.post([this] { stopping_ = true; });
  thread_.join();
}

void ProbeServer::run() {
  while (!stopping_) {
    const auto until_tick = std::chrono::ceil<std::chrono::milliseconds>(std::max(next_tick_, dozes_until_) - now());
    handle_events(
        connections_.empty() && accepting_ && !wants_ticks_ ? -1 : static_cast<int>(std::max(until_tick, 0ms).count()));
    if (now() >= std::max(next_tick_, dozes_until_)) tick();
  }
  const Instant deadline = now() + 1s;
  while (handle_events(0) > 0 && now() < deadline) continue;
  tick();
}

int ProbeServer::handle_events(int timeout_ms) {
  std::array<epoll_event, 64> ready{};
  int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), timeout_ms);
  // Being stopped and continued ends the wait. What happened meanwhile must be seen before the next tick.
  if (count < 0) count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  if (count > 0) stop_dozing();
  for (int i = 0; i < count; ++i) {
    const std::uint64_t key = ready[static_cast<std::size_t>(i)].data.u64;
    if (key == kListener) {
      accept_connections();
    } else if (key == kInbox) {
      inbox_.run_tasks();
    } else if (const auto found = connections_.find(key); found == connections_.end()) {
      continue;
    } else if (found->second.socket) {
      read_messages(key, found->second);
    } else {
      forget(key, true);  // The event is its pidfd's.
    }
  }
  return count;
}

void ProbeServer::watch(int descriptor, std::uint64_t key) {
  epoll_event event{EPOLLIN, {.u64 = key}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event);
}

void ProbeServer::unwatch(int descriptor) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

void ProbeServer::accept_connections() {
  for (int i = 0; i < kMessagesAtOnce; ++i) {
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      // Out of descriptors, the listener would stay ready and spin this thread. The next tick tries again.
      accepting_ = errno != EMFILE && errno != ENFILE;
      if (!accepting_) unwatch(listener_.get());
      return;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    if (connections_.size() >= kMostConnections) {
      events_.refused({Refusal::kLimit, std::to_string(kMostConnections) + " processes are connected already"},
                      peer.uid);
      continue;
    }
    watch(socket.get(), next_id_);
    connections_.emplace(next_id_++, Connection{std::move(socket), peer.uid, now()});
  }
}

void ProbeServer::read_messages(ConnectionId id, Connection& connection) {
  try {
    for (int i = 0; i < kMessagesAtOnce; ++i) {
      std::optional<ProbeMessage> message = receive_message(connection.socket.get());
      if (!message) return;
      if (message->bytes.empty()) return close_socket(id, connection);
      handle_message(id, connection, std::move(*message));
    }
  } catch (const Refusal& refusal) {
    events_.refused(refusal, connection.peer);
    close_socket(id, connection);
  }
}

void ProbeServer::handle_message(ConnectionId id, Connection& connection, ProbeMessage message) {
  const int socket = connection.socket.get();
  if (!connection.process) {
    connection.process = parse_hello(message.bytes, connection.peer);
    events_.process_connected(id, *connection.process, [socket](Question question, std::uint32_t loop_number) {
      using enum segment::RequestKind;
      constexpr std::array kKinds{kMeasureAcceptQueue, kSample, kFollow, kProfile, kProfileSleep, kJobStacks};
      send_request(socket, {kKinds.at(static_cast<std::size_t>(question)), loop_number});
    });
    if (is_pidfd(number_of(message.file))) connection.pidfd = std::move(message.file);
    return events_.file_received(id, ProcessFiles::Kind::kPidfd, connection.pidfd);
  }
  if (message.kind() == segment::MessageKind::kAwake) return;
  if (message.kind() == segment::MessageKind::kTasks)
    return events_.file_received(id, ProcessFiles::Kind::kTasks, message.file);
  if (message.kind() == segment::MessageKind::kMemoryEvents)
    return events_.file_received(id, ProcessFiles::Kind::kMemoryEvents, message.file);
  if (message.kind() != segment::MessageKind::kOffer) {
    return events_.evidence_received(id, parse_evidence(message, connection.process->clock_ahead));
  }
  if (const std::uint32_t missed = message.as<segment::Offer>()->unoffered_loops; missed > 0) {
    events_.refused({Refusal::kLimit, std::to_string(missed) + " loops came and went too quickly to be seen"},
                    connection.peer);
  }
  MappedSegment segment = map_segment(number_of(message.file));
  try {
    events_.segment_offered(id, {std::move(segment), *connection.process});
  } catch (const Refusal& refusal) {
    events_.refused(refusal, connection.peer);  // Its other loops stay.
  }
  send_request(socket, {segment::RequestKind::kContinue, 0});
}

void ProbeServer::close_socket(ConnectionId id, Connection& connection) {
  connection.since = now();
  // If the agent itself was held up, the process may have gone long ago.
  if (connection.process) events_.process_leaving(id, std::min(connection.since, last_tick_ + tick_every_));
  unwatch(connection.socket.get());
  connection.socket = {};
  if (!connection.pidfd) return forget(id, false);
  watch(*connection.pidfd, id);
}

void ProbeServer::forget(ConnectionId id, bool died) {
  const Connection connection = std::move(connections_.extract(id).mapped());
  // Closing is not enough: the sender may hold the same open file.
  if (connection.pidfd) unwatch(*connection.pidfd);
  if (connection.process) events_.process_left(id, died);
  wants_ticks_ = true;
}

/// It goes on as if it had ticked all along. Ticks that began with each callback would sample the same moments of it.
void ProbeServer::stop_dozing() {
  if (dozes_until_ <= next_tick_) return;
  const Nanos step = next_tick_ - last_tick_;
  last_tick_ += (std::min(now(), std::exchange(dozes_until_, {})) - last_tick_) / step * step;
  next_tick_ = last_tick_ + step;
}

void ProbeServer::tick() {
  last_tick_ = now();
  if (!std::exchange(accepting_, true)) watch(listener_.get(), kListener);
  std::vector<ConnectionId> overdue;
  for (const auto& [id, connection] : connections_) {
    const Nanos age = last_tick_ - connection.since;
    if (connection.socket ? !connection.process && age > kTimeToGreet : age > kTimeToDie) overdue.push_back(id);
  }
  for (const ConnectionId id : overdue) forget(id, false);
  const ProbeEvents::NextTick next = events_.tick();
  wants_ticks_ = next.is_wanted;
  dozes_until_ = next.dozes_until;
  next_tick_ = std::clamp(next.at_latest, last_tick_ + 1ms, last_tick_ + tick_every_);
}

}  // namespace loopscope
