#include "agent/symbols/symbolizer.h"

#include "agent/symbols/native_symbols.h"
#include "agent/symbols/script_symbols.h"

namespace loopscope {

struct Symbolizer::Process {
  NativeSymbols native;
  ScriptSymbols script;
  bool has_hung_file = false;
  std::pair<Instant, Stack> called{};  ///< The native part of the next script stack.

  void add(auto& sent, auto& symbols) const {
    if (has_hung_file) sent.file = nullptr;  // Each would cost every other process another wait.
    symbols.add(sent);
  }

  void resolve(NativeSample& taken) {
    Stack stack = native.resolve(taken);
    if (!taken.is_part) return set_stack(taken.sample, std::move(stack));
    // Whoever wrote an addon, the line to blame is the one that calls it.
    called = {taken.sample.time.at, {}};
    for (Frame& frame : stack) {
      Function function = *frame.function;
      if (is_foreign_module(function.module.value_or(""), function.is_in_program)) continue;
      function.origin = Origin::kDependency;
      frame.function = std::make_shared<const Function>(std::move(function));
      called.second.push_back(frame);
    }
  }
  void resolve(ScriptSample& taken) {
    Stack stack = script.resolve(taken);
    if (!stack.empty() && called.first == taken.sample.time.at)
      stack.insert(stack.begin(), called.second.begin(), called.second.end());
    set_stack(taken.sample, std::move(stack));
  }
  static void set_stack(Sample& sample, Stack stack) {
    if (!stack.empty()) sample.stack = std::make_shared<const Stack>(std::move(stack));
  }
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

bool Symbolizer::take(ConnectionId id, uid_t user, std::optional<SymbolWork> work) {
  const std::lock_guard lock(mutex_);
  std::deque<Task>& queue = queued_[id];
  // Script stacks are small, and all of a stall's may have to wait for one large source map.
  if (work && queue.size() >= (std::holds_alternative<NativeSample>(*work) ? 1 : 4) * kMostQueued) return false;
  queue.push_back({user, std::move(work)});
  changed_.notify_all();
  return true;
}

bool Symbolizer::wait_until_idle(Nanos patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [this] { return queued_.empty() && !is_working_; });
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
  if (!task.work) {
    processes_.erase(id);
    return;
  }
  std::unique_ptr<Process>& process = processes_[id];
  if (!process) process = std::make_unique<Process>(Process{{*files_, task.user}, {*files_, task.user}});
  auto* const native = std::get_if<NativeSample>(&*task.work);
  auto* const script = std::get_if<ScriptSample>(&*task.work);
  try {
    if (auto* module = std::get_if<ModuleFile>(&*task.work)) process->add(*module, process->native);
    if (auto* map = std::get_if<SourceMapFile>(&*task.work)) process->add(*map, process->script);
    if (native != nullptr) process->resolve(*native);
    if (script != nullptr) process->resolve(*script);
  } catch (const HungFile&) {
    process->has_hung_file = true;
  } catch (const std::exception&) {
    // A file that is too much for the memory costs its names, and no more.
  }
  if ((native != nullptr && !native->is_part) || script != nullptr)
    deliver_(id, std::move(native != nullptr ? native->sample : script->sample));
}

}  // namespace loopscope
