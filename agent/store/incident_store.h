#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "agent/core/time.h"
#include "agent/store/incident_database.h"

namespace loopscope {

/// Writes incidents on a thread of its own, so that a slow or full disk holds up nothing. Readers are given only what
/// has been written. If the file cannot be used at all, incidents are kept in memory for as long as the agent runs.
class IncidentStore {
 public:
  static constexpr std::size_t kMostUnwritten = 1024;
  static constexpr int kMostFailures = 3;

  /// `complain` hears each new problem, on any thread.
  IncidentStore(const std::filesystem::path& folder, std::string writer, Retention retention,
                std::function<void(const std::string&)> complain);

  void add(const v1::Incident& incident);
  void describe(v1::AgentHealth& health);

  /// Calls `query`, which may be a method of the database, with it and the arguments.
  auto read(auto query, auto&... arguments) {
    const std::lock_guard lock(reading_ ? reading_mutex_ : database_mutex_);
    return std::invoke(query, reading_ ? *reading_ : *database_, arguments...);
  }

  /// Returns when something has been written since the last call with this `seen`, or after `patience`.
  bool wait_for_writes(std::uint64_t& seen, Nanos patience);

 private:
  struct Unwritten {
    v1::Incident incident;
    int failures = 0;  ///< While the disk had room and took others.
  };
  struct Failure {
    std::string why;
    bool is_full_disk = false;
    bool is_locked = false;  ///< By another process. Each attempt then takes seconds.
  };
  using Batch = std::map<std::string, Unwritten>;

  void run(const std::stop_token& stop);
  std::string write(Batch& batch);
  std::optional<Failure> attempt(const std::function<void()>& change);
  void make_room();

  std::string writer_;
  Retention retention_;
  std::function<void(const std::string&)> complain_;
  std::mutex database_mutex_;
  std::optional<IncidentDatabase> database_;
  /// A connection of their own, so that readers do not wait for a slow write. None for a store in memory.
  std::optional<IncidentDatabase> reading_;
  std::mutex reading_mutex_;

  struct Written {
    Instant at;
    std::string verdict;
  };
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Batch unwritten_;
  bool has_news_ = false;
  std::uint64_t dropped_ = 0;
  std::map<std::string, Written> open_;
  std::uint64_t writes_ = 0;
  std::string unusable_;
  std::string failing_;
  std::jthread thread_;
};

}  // namespace loopscope
