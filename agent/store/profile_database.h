#pragma once

#include <SQLiteCpp/Database.h>

#include <filesystem>
#include <span>

#include "agent/profile/busy_summary.h"
#include "agent/store/profile_volume.h"
#include "agent/store/retention.h"

namespace loopscope {

/// Which part of the continuous profile.
struct ProfileQuery {
  std::chrono::sys_time<std::chrono::minutes> since;
  std::chrono::sys_time<std::chrono::minutes> until;
  LoopFilter loops{};
  std::string route{};  ///< A template, with or without a method before it. Empty for all.
  bool with_stacks = true;
};

/// The continuous profile's file. It is apart from the incidents', so neither can push out the other.
/// docs/profile.md describes its format. Methods throw, with a message for the user.
class ProfileDatabase {
 public:
  static constexpr int kFormat = 1;

  static ProfileDatabase open_for_writing(const std::filesystem::path& folder);
  /// A store that has only incidents has an empty profile.
  static ProfileDatabase open_for_reading(const std::filesystem::path& folder);
  static ProfileDatabase in_memory();

  /// Writes the minutes that they are in, and deletes what is then too old or too much.
  void add(std::span<const BusySample> samples, const Retention& retention);
  [[nodiscard]] BusySummary read(const ProfileQuery& which);
  /// The start of the first minute and of the last. Empty if it has none.
  std::optional<std::pair<WallTime, WallTime>> extent();

 private:
  /// The one that is being written. Its minutes can be read and deleted without any other's.
  struct Volume {
    std::int64_t id;
    std::int64_t first_minute;
    std::int64_t minute = first_minute;
    std::int64_t earlier_minutes = 0;
    std::int64_t bytes = 0;  ///< Of those.
    VolumeWriter writer{};
    BusyStacks open_minute{};
  };

  explicit ProfileDatabase(SQLite::Database connection);

  void move_to(std::int64_t minute, const Retention& retention);
  std::int64_t write(Volume& volume);
  void prune(const Retention& retention);

  SQLite::Database connection_;
  std::optional<Volume> volume_;
};

}  // namespace loopscope
