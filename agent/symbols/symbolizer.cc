#include "agent/symbols/symbolizer.h"

#include "agent/symbols/native_symbols.h"
#include "agent/symbols/script_symbols.h"

namespace loopscope {

using segment::MessageKind;

struct Symbolizer::Process {
  NativeSymbols native;
  ScriptSymbols script;
};

Symbolizer::Symbolizer(Deliver deliver) : deliver_(std::move(deliver)), thread_([this] { run(); }) {}

Symbolizer::~Symbolizer() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool Symbolizer::take(ConnectionId id, ProbeMessage message) {
  const std::lock_guard lock(mutex_);
  std::deque<ProbeMessage>& queue = queued_[id];
  if (queue.size() >= kMostQueued && !message.bytes.empty()) return false;
  queue.push_back(std::move(message));
  changed_.notify_all();
  return true;
}

void Symbolizer::forget(ConnectionId id) { take(id, {}); }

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
    ProbeMessage message = std::move(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) queued_.erase(next);

    is_working_ = true;
    lock.unlock();
    handle(last, std::move(message));
    lock.lock();
    is_working_ = false;
    changed_.notify_all();
  }
}

void Symbolizer::handle(ConnectionId id, ProbeMessage message) {
  if (message.bytes.empty()) {
    processes_.erase(id);
    return;
  }
  std::unique_ptr<Process>& process = processes_[id];
  if (!process) process = std::make_unique<Process>();
  const auto header = message.as<segment::SampleHeader>();
  switch (header->kind) {
    case MessageKind::kModule: return process->native.add_module(std::move(message));
    case MessageKind::kSourceMap: return process->script.add_source_map(message);
    case MessageKind::kNativeStack: return deliver_(id, *header, process->native.resolve(message));
    case MessageKind::kScriptStack: return deliver_(id, *header, process->script.resolve(message));
    default: return;
  }
}

}  // namespace loopscope
