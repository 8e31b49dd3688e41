#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/core/loop.h"
#include "agent/core/samples.h"

namespace loopscope {

class FileCache;

/// Gives stacks their names on a thread of its own, because reading debug information or a source map can take seconds.
class Symbolizer {
 public:
  /// Per process. Past it, that process's stacks are dropped.
  static constexpr std::size_t kMostQueued = 256;

  using Deliver = std::function<void(ConnectionId, Sample)>;
  explicit Symbolizer(Deliver deliver);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  /// A file or a stack. Each stack that is taken is delivered, if need be empty.
  bool take(ConnectionId id, uid_t user, std::optional<SymbolWork> work);
  /// After what is queued for it.
  void forget(ConnectionId id) { take(id, 0, std::nullopt); }
  /// False if it is not by then.
  bool wait_until_idle(Nanos patience);

 private:
  struct Process;
  struct Task {
    uid_t user;
    std::optional<SymbolWork> work;  ///< None means forget.
  };

  void run();
  void handle(ConnectionId id, Task task);

  Deliver deliver_;
  std::unique_ptr<FileCache> files_;
  std::map<ConnectionId, std::unique_ptr<Process>> processes_;  ///< Of its own thread.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<ConnectionId, std::deque<Task>> queued_;
  bool is_working_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace loopscope
