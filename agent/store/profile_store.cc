#include "agent/store/profile_store.h"

#include "wording/wording.h"

namespace loopscope {

ProfileStore::ProfileStore(const std::filesystem::path& folder, Retention retention,
                           std::function<void(const std::string&)> complain)
    : retention_(retention), complain_(std::move(complain)), database_(open(folder)) {
  try {
    if (unusable_.empty()) reading_ = ProfileDatabase::open_for_reading(folder);
  } catch (const std::exception&) {
    // Readers then share the writer's connection.
  }
}

ProfileDatabase ProfileStore::open(const std::filesystem::path& folder) try {
  ProfileDatabase database = ProfileDatabase::open_for_writing(folder);
  database.add({}, retention_);
  return database;
} catch (const std::exception& error) {
  unusable_ = wording::valid_utf8(error.what());
  complain_(unusable_ + ". The profile is kept in memory only");
  return ProfileDatabase::in_memory();
}

void ProfileStore::write(const BusySamples& samples) {
  std::string failure;
  try {
    const std::lock_guard lock(database_mutex_);
    database_.add(samples, retention_);
  } catch (const std::exception& error) {
    failure = wording::valid_utf8(error.what());
  }
  const std::lock_guard lock(health_mutex_);
  if (!failure.empty()) unwritten_ += samples.size();
  if (!failure.empty() && failure != failing_) complain_(failure);
  failing_ = failure;
}

void ProfileStore::describe(v1::AgentHealth& health) {
  const std::lock_guard lock(health_mutex_);
  health.set_profile_store_problem(unusable_.empty() ? failing_ : unusable_);
  health.set_dropped_profile_samples(health.dropped_profile_samples() + unwritten_ + batches_.dropped());
}

}  // namespace loopscope
