#include "agent/store/incident_database.h"

#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "wording/phrases.h"

namespace loopscope {
namespace {

constexpr std::int64_t kApplicationId = 0x6c6f6f70;  // "loop"
constexpr const char* kFileName = "incidents.db";

#define INCIDENT_ROWS                                                                                                 \
  "SELECT message, incidents.group_key, coalesce(count, 0) + (NOT is_counted) FROM incidents LEFT JOIN groups USING " \
  "(group_key) "

std::int64_t unix_ms(const google::protobuf::Timestamp& time) {
  return time.seconds() * 1000 + time.nanos() / 1'000'000;
}

std::int64_t unix_ms_now() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

/// A clock that is stepped ahead by mistake must not empty the store.
std::int64_t steady_unix_ms() {
  static const auto started = std::chrono::steady_clock::now();
  static const std::int64_t started_unix_ms = unix_ms_now();
  const auto running = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started);
  return std::min(unix_ms_now(), started_unix_ms + running.count());
}

template <class... Values>
SQLite::Statement query(SQLite::Database& database, const char* sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  SQLite::bind(statement, values...);
  return statement;
}

/// It takes the write lock first, because waiting for that later fails at once on a store that is shared.
void in_transaction(SQLite::Database& database, const std::function<void()>& work) {
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  work();
  transaction.commit();
}

void restate(v1::Incident& incident, double seconds, const std::string& state) {
  incident.set_summary(wording::restated(incident, seconds, state));
  incident.set_duration_seconds(seconds);
  incident.set_state(state);
}

v1::ListIncidentsResponse read_rows(SQLite::Statement rows) {
  v1::ListIncidentsResponse response;
  while (rows.executeStep()) {
    v1::Incident& incident = *response.add_incidents();
    if (!incident.ParseFromString(rows.getColumn(0).getString()))
      throw std::runtime_error("an incident in the store is damaged");
    incident.set_group(rows.getColumn(1).getString());
    incident.set_repeats(static_cast<std::uint64_t>(rows.getColumn(2).getInt64()));
  }
  return response;
}

/// A timeline is most of an incident's size, and of no use in a list.
v1::ListIncidentsResponse without_timelines(v1::ListIncidentsResponse list) {
  for (v1::Incident& incident : *list.mutable_incidents()) incident.clear_timeline();
  return list;
}

/// An agent that restarts during a stall takes it up again under the same id, with less evidence at first.
void keep_earlier_evidence(const v1::Incident& earlier, v1::Incident& incident) {
  const bool knows_less = incident.cause() == "unknown" ||
                          (incident.cause() == earlier.cause() && earlier.has_culprit() && incident.stacks().empty());
  if (!knows_less || earlier.cause() == "unknown") return;
  v1::Incident merged = earlier;
  restate(merged, incident.duration_seconds(), incident.state());
  *merged.mutable_phase_seconds() = incident.phase_seconds();
  *merged.mutable_late_timers() = incident.late_timers();
  incident = std::move(merged);
}

}  // namespace

IncidentDatabase::IncidentDatabase(const std::string& path, int flags) : connection_(path, flags, 2000) {
  // A container with a read-only root has no folder for temporary files.
  connection_.exec("PRAGMA temp_store = MEMORY");
}

IncidentDatabase IncidentDatabase::open_for_reading(const std::filesystem::path& folder) try {
  const std::filesystem::path file = folder / kFileName;
  if (access(file.c_str(), R_OK) != 0)
    throw std::runtime_error(fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
  IncidentDatabase database(file, SQLITE_OPEN_READONLY);
  // An agent was killed between making the file and making its tables.
  if (database.connection_.execAndGet("SELECT count(*) FROM sqlite_schema").getInt64() == 0) return in_memory();
  database.check_format(file);
  return database;
} catch (const SQLite::Exception& error) {
  throw std::runtime_error(fmt::format("{} {}: {}", (folder / kFileName).string(),
                                       error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_NOTADB
                                           ? "is damaged; move it away to start a new store"
                                           : "cannot be read",
                                       error.what()));
}

IncidentDatabase IncidentDatabase::open_for_writing(const std::filesystem::path& folder) try {
  const std::filesystem::path file = folder / kFileName;
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) throw std::runtime_error(fmt::format("cannot make {}: {}", folder.string(), error.message()));
  // Looked at read-only first. Merely opening it for writing could change a file that must be left alone.
  if (std::filesystem::exists(file, error)) open_for_reading(folder);
  // Made here, so that only its owner can read it. SQLite gives its other files the same mode.
  if (const int made = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600); made < 0 || close(made) != 0) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
  }
  IncidentDatabase database(file, SQLITE_OPEN_READWRITE);
  database.connection_.exec(
      "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576");
  database.create_tables();
  return database;
} catch (const SQLite::Exception& error) {
  throw std::runtime_error(fmt::format("cannot write {}: {}", (folder / kFileName).string(), error.what()));
}

IncidentDatabase IncidentDatabase::in_memory() {
  IncidentDatabase database(":memory:", SQLITE_OPEN_READWRITE);
  database.create_tables();
  return database;
}

void IncidentDatabase::check_format(const std::filesystem::path& file) {
  if (connection_.execAndGet("PRAGMA application_id").getInt64() != kApplicationId) {
    throw std::runtime_error(file.string() + " is not an incident store; move it away to start a new one");
  }
  if (const std::int64_t format = connection_.execAndGet("PRAGMA user_version").getInt64(); format != kFormat) {
    throw std::runtime_error(fmt::format("{} has format {}, and this loopscope reads format {}; upgrade loopscope",
                                         file.string(), format, kFormat));
  }
  if (connection_.execAndGet("PRAGMA quick_check(1)").getString() != "ok")
    throw std::runtime_error(file.string() + " is damaged; move it away to start a new store");
}

void IncidentDatabase::create_tables() {
  in_transaction(connection_, [this] {
    connection_.exec(fmt::format(R"(
      PRAGMA application_id = {};
      PRAGMA user_version = {};
      CREATE TABLE IF NOT EXISTS incidents (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, group_key TEXT NOT NULL,
        service_name TEXT NOT NULL, writer TEXT NOT NULL, is_open INTEGER NOT NULL, is_counted INTEGER NOT NULL,
        start_ms INTEGER NOT NULL, written_ms INTEGER NOT NULL, duration_ms INTEGER NOT NULL, message BLOB NOT NULL);
      CREATE INDEX IF NOT EXISTS by_group ON incidents (group_key, start_ms);
      CREATE INDEX IF NOT EXISTS by_start ON incidents (start_ms);
      CREATE INDEX IF NOT EXISTS by_written ON incidents (written_ms);
      CREATE TABLE IF NOT EXISTS groups (group_key TEXT PRIMARY KEY, count INTEGER NOT NULL))",
                                 kApplicationId, kFormat));
  });
}

void IncidentDatabase::put(std::span<const v1::Incident> incidents, const std::string& writer) {
  in_transaction(connection_, [&] {
    for (const v1::Incident& incident : incidents) put(incident, writer);
  });
}

void IncidentDatabase::prune(const Retention& retention) {
  in_transaction(connection_, [&] { delete_beyond(retention); });
}

void IncidentDatabase::put(v1::Incident incident, const std::string& writer) {
  bool was_counted = false;
  if (auto row = query(connection_, "SELECT message, is_counted, group_key FROM incidents WHERE id = ?", incident.id());
      row.executeStep()) {
    if (v1::Incident earlier; earlier.ParseFromString(row.getColumn(0).getString())) {
      earlier.set_group(row.getColumn(2).getString());
      keep_earlier_evidence(earlier, incident);
    }
    was_counted = row.getColumn(1).getInt64() != 0;
  }
  // Its group may change for as long as it is open.
  const std::string& group = incident.group();
  const bool is_open = incident.state() == "open";
  if (!is_open && !was_counted) {
    query(connection_, "INSERT INTO groups VALUES (?, 1) ON CONFLICT (group_key) DO UPDATE SET count = count + 1",
          group)
        .exec();
  }
  auto insert =
      query(connection_, "INSERT OR REPLACE INTO incidents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", incident.id(),
            group, incident.service_name(), writer, is_open, was_counted || !is_open, unix_ms(incident.start_time()),
            unix_ms_now(), static_cast<std::int64_t>(incident.duration_seconds() * 1000));
  const std::string message = incident.SerializeAsString();
  insert.bindNoCopy(10, message.data(), static_cast<int>(message.size()));
  insert.exec();
  query(connection_, R"(
    DELETE FROM incidents WHERE group_key = ?1 AND NOT is_open
      AND id NOT IN (SELECT id FROM incidents WHERE group_key = ?1 ORDER BY revision DESC LIMIT ?2)
      AND id NOT IN (SELECT id FROM incidents WHERE group_key = ?1 ORDER BY duration_ms DESC LIMIT ?2))",
        group, kKeptPerGroup)
      .exec();
}

void IncidentDatabase::delete_beyond(const Retention& retention) {
  const std::int64_t age_ms = std::chrono::duration_cast<std::chrono::milliseconds>(retention.age).count();
  query(connection_, "DELETE FROM incidents WHERE written_ms < ? AND NOT is_open", steady_unix_ms() - age_ms).exec();

  const auto bytes_used = [this] {
    return (connection_.execAndGet("PRAGMA page_count").getInt64() -
            connection_.execAndGet("PRAGMA freelist_count").getInt64()) *
           connection_.execAndGet("PRAGMA page_size").getInt64();
  };
  // The oldest of the largest group goes first, so that a flood of one culprit cannot push out a rare one.
  while (bytes_used() > retention.bytes) {
    query(connection_, R"(
      DELETE FROM incidents WHERE revision = (
        SELECT min(revision) FROM incidents WHERE NOT is_open GROUP BY group_key ORDER BY count(*) DESC, 1 LIMIT 1))")
        .exec();
    if (connection_.getChanges() == 0) break;
  }
  query(connection_, "DELETE FROM groups WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE group_key = groups.group_key)")
      .exec();
}

void IncidentDatabase::interrupt_open(const std::string& writer) {
  in_transaction(connection_, [&] {
    auto open = read_rows(query(connection_, INCIDENT_ROWS "WHERE is_open AND writer = ?", writer));
    for (v1::Incident& incident : *open.mutable_incidents()) {
      restate(incident, incident.duration_seconds(), "interrupted");
      put(incident, writer);
    }
  });
}

v1::ListIncidentsResponse IncidentDatabase::list(const v1::ListIncidentsRequest& request) {
  const std::int64_t limit = request.limit() == 0 ? 100 : std::min<std::int64_t>(request.limit(), 1000);
  auto rows = query(connection_, INCIDENT_ROWS R"(
    WHERE ?1 IN ('', service_name) AND (NOT ?3 OR is_open) AND (NOT ?2 OR is_open OR id = (
      SELECT id FROM incidents AS other WHERE other.group_key = incidents.group_key ORDER BY start_ms DESC LIMIT 1))
    ORDER BY start_ms DESC, revision DESC LIMIT ?4)",
                    request.service_name(), request.one_per_group(), request.only_open(), limit);
  return without_timelines(read_rows(std::move(rows)));
}

v1::Incident IncidentDatabase::get(const std::string& id) {
  const auto found =
      read_rows(query(connection_, INCIDENT_ROWS "WHERE substr(id, 1, length(?1)) = lower(?1) LIMIT 2", id));
  if (id.empty() || found.incidents().empty())
    throw std::out_of_range(fmt::format("no stored incident has the id {:?}", id));
  if (found.incidents_size() > 1)
    throw std::invalid_argument(fmt::format("several incidents' ids begin with {:?}", id));
  return found.incidents(0);
}

v1::ListIncidentsResponse IncidentDatabase::changed_since(std::int64_t& revision, const std::string& service_name) {
  const std::int64_t latest = connection_.execAndGet("SELECT max(revision) FROM incidents").getInt64();
  const std::int64_t since = std::exchange(revision, latest);
  return without_timelines(read_rows(query(
      connection_,
      INCIDENT_ROWS
      "WHERE ?1 IN ('', service_name) AND revision > ?2 AND revision <= ?3 AND (?2 >= 0 OR is_open) ORDER BY revision",
      service_name, since, latest)));
}

}  // namespace loopscope
