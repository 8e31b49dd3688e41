#include "loopcore/probe/agent_link.h"

#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>
#include <memory>

#include "loopcore/probe/attach_error.h"
#include "loopcore/probe/helper_file.h"
#include "loopcore/proc/memory.h"

namespace loopcore {
namespace {

constexpr Nanos kReconnectAfter = std::chrono::seconds{1};

// Never destroyed, because the helper thread runs on while the process exits.
AgentLink* link = nullptr;
std::uint64_t connections = 0;

template <class Message>
Sent send(int socket, const Message& message, int descriptor) {
  return send_message(socket, std::as_bytes(std::span{&message, 1}), descriptor);
}

/// A program whose main thread has called pthread_exit ends with its last thread, which must not be the helper.
bool is_the_last_thread() {
  std::array<char, 2048> status{};
  const Descriptor file(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  return read(file.get(), status.data(), status.size() - 1) > 0 &&
         std::strstr(status.data(), "\nState:\tZ") != nullptr &&
         std::strstr(status.data(), "\nThreads:\t2\n") != nullptr;
}

/// In a container, the process's own group may be mounted where the root would be.
Descriptor open_memory_events() {
  std::array<char, 4096> text{'\n'};
  const Descriptor groups(open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC));
  (void)!read(groups.get(), &text[1], text.size() - 2);
  for (const auto& [label, mount, file] : {std::array{":memory:", "/sys/fs/cgroup/memory", "/memory.oom_control"},
                                           std::array{"\n0::", "/sys/fs/cgroup", "/memory.events"}}) {
    const char* found = std::strstr(text.data(), label);
    if (found == nullptr) continue;
    found += std::strlen(label);
    for (const std::string& group : {std::string(found, std::strcspn(found, "\n")), std::string()}) {
      if (Descriptor events{open((mount + group + file).c_str(), O_RDONLY | O_CLOEXEC)}) return events;
    }
  }
  return {};
}

void measure_accept_queue(Publication& publication) {
  if (!publication.listeners.measure()) return;
  const Instant at = now();
  Instant until = publication.segment->parked_until;
  if (at < until) publication.segment->parked_until.compare_exchange_strong(until, at);
}

}  // namespace

bool Outbox::send_bytes(std::span<const std::byte> message, int descriptor) const {
  const auto lock = is_locked ? std::unique_lock<std::mutex>() : std::unique_lock(link_mutex);
  return link != nullptr && link->connection_ == connection &&
         send_message(link->socket_.get(), message, descriptor) == Sent::kWhole;
}

void Outbox::defer(Errand errand) { link->errands_.emplace_back(link->connection_, std::move(errand)); }

void AgentLink::publish(Publication& publication, const ProcessDescription& process) {
  static const bool has_handlers =
      pthread_atfork([] { link_mutex.lock(); }, [] { link_mutex.unlock(); }, &forget_in_child) == 0 &&
      std::atexit(&finish_at_exit) == 0;
  if (!has_handlers) throw AttachError("out of memory", ENOMEM);

  const std::lock_guard lock(link_mutex);
  if (link == nullptr) {
    std::unique_ptr<AgentLink> first(new AgentLink(process));
    first->start_helper();
    link = first.release();
  }
  publication.segment->identity.loop_number = link->next_loop_number_++;
  link->entries_.push_back({&publication, false});
  // Not left to the helper, which may get no turn before a short program ends.
  link->connect_and_offer();
}

void AgentLink::withdraw(Publication& publication) {
  const std::lock_guard lock(link_mutex);
  publication.sampler.set_source(nullptr);
  if (link == nullptr) return;
  std::erase_if(link->entries_, [&](Entry entry) {
    if (entry.publication == &publication && !entry.offered && link->socket_.get() >= 0) ++link->unoffered_loops_;
    return entry.publication == &publication;
  });
}

void AgentLink::set_stack_source(Publication& publication, StackSource* source) {
  const std::lock_guard lock(link_mutex);
  if (link != nullptr && source == nullptr) link->go_on_sampling();
  publication.sampler.set_source(source);
}

void AgentLink::wake_agent(segment::Segment& segment) {
  const std::unique_lock lock(link_mutex, std::try_to_lock);
  if (!lock) return;
  segment.control.wants_waking = 0;
  if (link != nullptr) send(link->socket_.get(), segment::MessageKind::kAwake, -1);
}

AgentLink::AgentLink(const ProcessDescription& process) : hello_(hello_of(process)) { memory_owner = getpid(); }

/// The child has no helper thread, and is another process to the agent. A loop attached from now on starts a new link.
void AgentLink::forget_in_child() {
  if (link != nullptr) {
    link->socket_.reset();
    for (const Entry entry : link->entries_) {
      entry.publication->segment.make_private();
      entry.publication->sampler.forget_in_child();
    }
    HelperFile::close_all_in_child();
    link = nullptr;
    memory_owner = 0;
  }
  link_mutex.unlock();
}

/// A program that exits inside a callback has finished. Without this it would look as if it had died there.
void AgentLink::finish_at_exit() {
  // With a limit, because exit() may have been called by a signal handler that interrupted the mutex's holder.
  std::unique_lock lock(link_mutex, std::try_to_lock);
  for (int attempt = 0; !lock && attempt < 100 && !lock.try_lock(); ++attempt) usleep(100);
  if (!lock || link == nullptr) return;
  for (const Entry entry : link->entries_) {
    if (entry.publication->thread == pthread_self()) entry.publication->recorder.finish(entry.publication->clock.now());
  }
}

void AgentLink::start_helper() {
  // The thread inherits a full mask, so none of the program's signals is ever handled on it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // musl's default would be 128 KiB.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (platform::kIsMusl) pthread_attr_setstacksize(&attributes, std::size_t{1} << 20U);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* self) -> void* {
        static_cast<AgentLink*>(self)->keep_connected();
        return nullptr;
      },
      this);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) throw AttachError(std::string("starting a thread: ") + std::strerror(error), error);
  pthread_detach(thread);
}

void AgentLink::keep_connected() {
  pthread_setname_np(pthread_self(), "loopscope");
  std::unique_lock lock(link_mutex);
  const bool may_outlive_program = hello_.runtime.view() != "node";  // Node always ends with exit().
  for (Instant sample_at = Instant::max();;) {
    pollfd agent{socket_.get(), POLLIN, 0};
    lock.unlock();
    const bool is_sampling = sample_at != Instant::max() && agent.fd >= 0;
    const Nanos wait = is_sampling ? std::max(sample_at - now(), Nanos{0}) : kReconnectAfter;
    const timespec limit{wait / std::chrono::seconds{1}, (wait % std::chrono::seconds{1}).count()};
    const int ready = ppoll(&agent, 1, is_sampling || may_outlive_program || agent.fd < 0 ? &limit : nullptr, nullptr);
    lock.lock();  // Before any file is opened, so that a fork cannot inherit it.
    if (ready == 0 && !is_sampling && may_outlive_program && is_the_last_thread()) return;
    try {
      if (ready != 0) serve_requests();
      sample_at = go_on_sampling();
      run_errands(lock);
      // A lost connection is followed by a pause, so an agent that refuses this process is not flooded.
      if (agent.fd < 0 || (owes_offer() && socket_.get() >= 0)) connect_and_offer();
    } catch (const std::exception&) {
      sample_at = Instant::max();  // Out of memory. This sample is lost, and the program is not.
    }
  }
}

void AgentLink::run_errands(std::unique_lock<std::mutex>& lock) {
  for (; !errands_.empty(); errands_.pop_front()) {
    const auto& [connection, errand] = errands_.front();
    lock.unlock();
    try {
      errand({connection, false});
    } catch (const std::exception&) {
      // This sample is lost, and the program is not.
    }
    lock.lock();
  }
}

bool AgentLink::owes_offer() const { return !std::ranges::all_of(entries_, &Entry::offered); }

void AgentLink::connect_and_offer() {
  int socket = socket_.get();
  if (socket < 0) {
    socket_.reset(addresses_.connect());
    socket = socket_.get();
    if (socket < 0) return;
    for (Entry& entry : entries_) entry.offered = false;
    const Descriptor pidfd(static_cast<int>(syscall(platform::kOpenPidfd, getpid(), 0)));
    if (send(socket, hello_, pidfd.get()) != Sent::kWhole) shutdown(socket, SHUT_RDWR);
    const Descriptor tasks(open("/proc/self/task", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (tasks) send(socket, segment::Offer{segment::MessageKind::kTasks}, tasks.get());
    if (const Descriptor events = open_memory_events())
      send(socket, segment::Offer{segment::MessageKind::kMemoryEvents}, events.get());
    connection_ = ++connections;
  }
  for (Entry& entry : entries_) {
    if (entry.offered) continue;
    if (const int memfd = entry.publication->segment.descriptor(); memfd >= 0) {
      const Sent sent = send(socket, segment::Offer{.unoffered_loops = unoffered_loops_}, memfd);
      // Shut down, not closed: that wakes the helper, which may be polling this descriptor.
      if (sent == Sent::kBroken) shutdown(socket, SHUT_RDWR);
      if (sent != Sent::kWhole) return;
      unoffered_loops_ = 0;
    }
    entry.offered = true;
  }
}

/// Those that piled up while this thread could not run get one sample, not many of the same moment.
void AgentLink::serve_requests() {
  std::map<std::uint32_t, bool> follows;
  std::map<std::uint32_t, bool> looks_for_sleep;
  for (int count = 0; count < 256; ++count) {
    segment::Request request{};
    const ssize_t size = recv(socket_.get(), &request, sizeof request, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    if (size != sizeof request) return socket_.reset();
    using enum segment::RequestKind;
    if (request.kind == kSample || request.kind == kFollow) follows[request.loop_number] |= request.kind == kFollow;
    if (request.kind == kProfile || request.kind == kProfileSleep)
      looks_for_sleep[request.loop_number] |= request.kind == kProfileSleep;
    Publication* publication = find(request.loop_number);
    if (publication == nullptr) continue;
    if (request.kind == kMeasureAcceptQueue) measure_accept_queue(*publication);
    if (request.kind == kJobStacks && publication->job_notes != nullptr) publication->job_notes->send();
  }
  for (const auto& [loop_number, is_followed] : follows) {
    if (Publication* publication = find(loop_number)) publication->sampler.serve({connection_, true}, is_followed);
  }
  for (const auto& [loop_number, looks] : looks_for_sleep) {
    if (Publication* publication = find(loop_number)) publication->sampler.profile({connection_, true}, looks);
  }
}

Publication* AgentLink::find(std::uint32_t loop_number) const {
  const auto found =
      std::ranges::find(entries_, loop_number, [](Entry it) { return it.publication->segment->identity.loop_number; });
  return found != entries_.end() ? found->publication : nullptr;
}

/// Returns when that must next be done.
Instant AgentLink::go_on_sampling() {
  Instant next = Instant::max();
  for (const Entry entry : entries_) next = std::min(next, entry.publication->sampler.go_on({connection_, true}));
  return next;
}

}  // namespace loopcore
