#include "agent/symbols/symbolizer.h"

#include "agent/symbols/native_symbols.h"
#include "agent/symbols/script_symbols.h"

namespace loopscope {

using segment::MessageKind;

struct Symbolizer::Process {
  NativeSymbols native;
  ScriptSymbols script;
  bool has_hung_file = false;
};

Symbolizer::Symbolizer(Deliver deliver)
    : deliver_(std::move(deliver)), files_(std::make_unique<FileCache>()), thread_([this] { run(); }) {}

Symbolizer::~Symbolizer() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool Symbolizer::take(ConnectionId id, uid_t user, ProbeMessage message) {
  const std::lock_guard lock(mutex_);
  std::deque<Task>& queue = queued_[id];
  if (queue.size() >= kMostQueued && !message.bytes.empty()) return false;
  queue.push_back({user, std::move(message)});
  changed_.notify_all();
  return true;
}

void Symbolizer::forget(ConnectionId id) { take(id, 0, {}); }

void Symbolizer::wait_until_idle(Nanos patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return queued_.empty() && !is_working_; });
}

void Symbolizer::run() {
  std::unique_lock lock(mutex_);
  for (ConnectionId last = 0;;) {
    changed_.wait(lock, [this] { return is_stopping_ || !queued_.empty(); });
    if (is_stopping_) return;
    // Processes take turns.
    auto next = queued_.upper_bound(last);
    if (next == queued_.end()) next = queued_.begin();
    last = next->first;
    Task task = std::move(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) queued_.erase(next);

    is_working_ = true;
    lock.unlock();
    handle(last, std::move(task));
    lock.lock();
    is_working_ = false;
    changed_.notify_all();
  }
}

void Symbolizer::handle(ConnectionId id, Task task) {
  ProbeMessage& message = task.message;
  if (message.bytes.empty()) {
    processes_.erase(id);
    return;
  }
  const auto header = message.as<segment::SampleHeader>();
  std::unique_ptr<Process>& process = processes_[id];
  if (!process) process = std::make_unique<Process>(Process{{*files_, task.user}, {*files_, task.user}});
  // Each would cost every other process another wait.
  if (process->has_hung_file) message.file = nullptr;
  StackSample sample{};
  try {
    if (header->kind == MessageKind::kModule) process->native.add_module(message);
    if (header->kind == MessageKind::kSourceMap) process->script.add_source_map(message);
    if (header->kind == MessageKind::kNativeStack) sample = process->native.resolve(message);
    if (header->kind == MessageKind::kScriptStack) sample = process->script.resolve(message);
  } catch (const HungFile&) {
    process->has_hung_file = true;
  } catch (const std::exception&) {
    // A file that is too much for the memory costs its names, and no more.
  }
  if (header->kind == MessageKind::kNativeStack || header->kind == MessageKind::kScriptStack) {
    deliver_(id, *header, std::move(sample));
  }
}

}  // namespace loopscope
