#include "agent/store/profile_database.h"

#include <fmt/format.h>

#include "agent/store/store_file.h"

namespace loopscope {
namespace {

constexpr StoreFile kProfileFile{"profiles.db", "a profile", 0x6c6f6f71, ProfileDatabase::kFormat};
/// The writer's tables are in memory.
constexpr std::size_t kMostStacksOfAVolume = 200'000;
constexpr std::size_t kMostStacksOfAMinute = 16384;

std::int64_t minute_of(WallTime time) { return time.time_since_epoch() / 1min; }

}  // namespace

ProfileDatabase::ProfileDatabase(SQLite::Database connection) : connection_(std::move(connection)) {
  kProfileFile.migrate(connection_, {R"(
    CREATE TABLE minutes (
      volume INTEGER NOT NULL, number INTEGER NOT NULL, minute INTEGER NOT NULL, message BLOB NOT NULL);
    CREATE UNIQUE INDEX by_volume ON minutes (volume, number, minute))"});
}

ProfileDatabase ProfileDatabase::open_for_writing(const std::filesystem::path& folder) {
  return ProfileDatabase(kProfileFile.open_for_writing(folder));
}

ProfileDatabase ProfileDatabase::open_for_reading(const std::filesystem::path& folder) {
  std::error_code error;
  if (!exists(folder / kProfileFile.name, error) && exists(folder / "incidents.db", error)) return in_memory();
  return ProfileDatabase(kProfileFile.open_for_reading(folder));
}

ProfileDatabase ProfileDatabase::in_memory() { return ProfileDatabase(StoreFile::in_memory()); }

void ProfileDatabase::add(std::span<const BusySample> samples, const Retention& retention) try {
  const std::int64_t minute_before = volume_ ? volume_->minute : 0;
  for (const BusySample& sample : samples) {
    move_to(minute_of(wall_time(sample.at)), retention);
    volume_->open_minute.add(sample.labels, sample.seen);
  }
  if (volume_ && volume_->open_minute.size() > kMostStacksOfAMinute)
    volume_->open_minute.merge_lighter_than(2 * volume_->open_minute.whole() / kMostStacksOfAMinute);
  if (!samples.empty()) write(*volume_);
  if (samples.empty() || volume_->minute != minute_before) prune(retention);
} catch (const SQLite::Exception& error) {
  // Its later minutes would need the entries of one that was not written.
  volume_.reset();
  throw std::runtime_error(fmt::format("cannot store the profile: {}", error.what()));
}

void ProfileDatabase::move_to(std::int64_t minute, const Retention& retention) {
  // A sample that is a moment late goes into the minute that is open.
  if (volume_ && (minute == volume_->minute || minute == volume_->minute - 1)) return;
  if (volume_) {
    volume_->bytes += write(*volume_);
    // A volume expires as a whole, so it must be a small part of what is kept.
    const std::int64_t most_minutes = std::clamp<std::int64_t>(retention.age / 8min, 1, 60);
    if (minute > volume_->minute && minute - volume_->first_minute < most_minutes &&
        volume_->bytes < retention.profile_bytes / 8 && volume_->writer.size() < kMostStacksOfAVolume) {
      volume_->writer.keep();
      volume_->open_minute = {};
      volume_->minute = minute;
      ++volume_->earlier_minutes;
      return;
    }
  }
  // At random, since agents may share a store.
  std::random_device random;
  volume_.emplace(Volume{std::uniform_int_distribution<std::int64_t>()(random), minute});
}

/// Returns its size.
std::int64_t ProfileDatabase::write(Volume& volume) {
  // Dense samples then take no more room than periodic ones would.
  BusyStacks merged = volume.open_minute;
  merged.merge_lighter_than(std::min(merged.whole() / 1000, kProfilePeriod));
  const std::string message = volume.writer.encode(merged);
  auto insert = query(connection_, "INSERT OR REPLACE INTO minutes VALUES (?, ?, ?, ?)", volume.id,
                      volume.earlier_minutes, volume.minute);
  insert.bindNoCopy(4, message.data(), static_cast<int>(message.size()));
  insert.exec();
  return static_cast<std::int64_t>(message.size());
}

void ProfileDatabase::prune(const Retention& retention) {
  const std::int64_t oldest = minute_of(cautious_wall_time() - retention.age);
  if (volume_ && volume_->minute < oldest) volume_.reset();
  in_transaction(connection_, [&] {
    query(connection_,
          "DELETE FROM minutes WHERE volume IN (SELECT volume FROM minutes GROUP BY 1 HAVING max(minute) < ?)", oldest)
        .exec();
    const char* const delete_oldest = R"(
      DELETE FROM minutes WHERE volume = (SELECT volume FROM minutes WHERE volume != ? GROUP BY 1 ORDER BY max(minute) LIMIT 1))";
    while (bytes_used(connection_) > retention.profile_bytes &&
           query(connection_, delete_oldest, volume_ ? volume_->id : -1).exec() > 0)
      continue;
  });
}

BusySummary ProfileDatabase::read(const ProfileQuery& which) {
  const auto is_wanted = [&which](const BusyLabels& labels) {
    const auto& [method, pattern] = labels.route;
    return which.loops.matches(labels.service_name, labels.slot) &&
           (which.route.empty() || which.route == pattern || which.route == method + ' ' + pattern);
  };
  const std::int64_t since = which.since.time_since_epoch().count();
  auto rows = query(connection_, R"(
    SELECT number, minute, message FROM minutes WHERE minute < ?2 AND volume IN (
      SELECT volume FROM minutes WHERE minute >= ?1 AND minute < ?2 GROUP BY 1 HAVING volume IN (
        SELECT volume FROM minutes WHERE number = 0))
    ORDER BY volume, number)",
                    since, std::int64_t{which.until.time_since_epoch().count()});
  BusySummary summary;
  StackTable table;
  std::optional<VolumeReader> volume;
  const auto add = [&](const BusyLabels& labels, const WeightedStack& seen) {
    if (!which.with_stacks) return summary.add_to_figures(labels, seen);
    summary.add(labels, {seen.stack ? table.intern_of_own_functions(*seen.stack) : nullptr, seen.samples, seen.weight});
  };
  const auto finish_volume = [&] {
    if (volume) volume->visit(is_wanted, add);
  };
  while (rows.executeStep()) {
    if (rows.getColumn(0).getInt64() == 0) {
      finish_volume();
      volume.emplace(table);
    }
    if (!volume.value().read(rows.getColumn(2).getString(), rows.getColumn(1).getInt64() >= since))
      throw std::runtime_error("a minute of the stored profile is damaged");
  }
  finish_volume();
  return summary;
}

std::optional<std::pair<WallTime, WallTime>> ProfileDatabase::extent() {
  auto row = query(connection_, "SELECT min(minute), max(minute) FROM minutes");
  if (!row.executeStep() || row.isColumnNull(0)) return std::nullopt;
  return std::pair(WallTime{1min * row.getColumn(0).getInt64()}, WallTime{1min * row.getColumn(1).getInt64()});
}

}  // namespace loopscope
