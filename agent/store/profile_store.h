#pragma once

#include "agent/profile/sample_batches.h"
#include "agent/store/profile_database.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope {

/// Writes the continuous profile on a thread of its own, so that a slow or full disk holds up nothing. If the file
/// cannot be used at all, it is kept in memory for as long as the agent runs.
class ProfileStore {
 public:
  /// An agent that is killed loses no more than this.
  static constexpr Nanos kWriteEvery = 2s;

  /// `complain` hears each new problem, on any thread.
  ProfileStore(const std::filesystem::path& folder, Retention retention,
               std::function<void(const std::string&)> complain);

  void add(const BusySamples& samples) { batches_.add(samples); }
  void describe(v1::AgentHealth& health);

  /// Calls `query` with the database, once that has all that was added.
  auto read(auto query) {
    batches_.flush(1s);
    const std::lock_guard lock(reading_ ? reading_mutex_ : database_mutex_);
    return query(reading_ ? *reading_ : database_);
  }

 private:
  ProfileDatabase open(const std::filesystem::path& folder);
  void write(const BusySamples& samples);

  Retention retention_;
  std::function<void(const std::string&)> complain_;
  std::mutex health_mutex_;
  std::string unusable_;
  std::string failing_;
  std::uint64_t unwritten_ = 0;
  std::mutex database_mutex_;
  ProfileDatabase database_;
  /// A connection of their own, so that a long query holds up no write. None for a store in memory. It closes first,
  /// since only a writer that is the last leaves all in the one file.
  std::optional<ProfileDatabase> reading_;
  std::mutex reading_mutex_;
  SampleBatches batches_{kWriteEvery, std::bind_front(&ProfileStore::write, this)};
};

}  // namespace loopscope
