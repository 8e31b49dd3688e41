#pragma once

#include <SQLiteCpp/Database.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "agent/store/retention.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// The incident store's file. docs/diagnosing.md describes its format. Methods throw, with a message for the user.
class IncidentDatabase {
 public:
  static constexpr int kFormat = 3;
  /// Of each group, this many of the newest are kept, and as many of the longest.
  static constexpr int kKeptPerGroup = 10;

  /// A file of a newer format, or a damaged one, is refused and left as it is.
  static IncidentDatabase open_for_writing(const std::filesystem::path& folder);
  static IncidentDatabase open_for_reading(const std::filesystem::path& folder);
  static IncidentDatabase in_memory();

  /// `writer` tells agents that share a store apart. Each has open incidents of its own.
  void put(std::span<const v1::Incident> incidents, const std::string& writer);
  void prune(const Retention& retention);
  /// For those that an earlier agent left open.
  void interrupt_open(const std::string& writer);

  v1::ListIncidentsResponse list(const v1::ListIncidentsRequest& request);
  /// Takes the start of an id too. Throws std::out_of_range for none, and std::invalid_argument for several.
  v1::Incident get(const std::string& id);
  /// Those written after `revision`, which is moved on. From a negative one, the open ones.
  v1::ListIncidentsResponse changed_since(std::int64_t& revision, const std::string& service_name);

 private:
  /// Makes its tables, or migrates those of an earlier format.
  explicit IncidentDatabase(SQLite::Database connection);

  void add_hours(v1::Incident& incident, std::int64_t since_ms, std::int64_t until_ms);
  void delete_beyond(const Retention& retention);

  SQLite::Database connection_;
};

}  // namespace loopscope
