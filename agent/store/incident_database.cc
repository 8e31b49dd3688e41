#include "agent/store/incident_database.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <map>

#include "wording/phrases.h"

namespace loopscope {
namespace {

constexpr std::int64_t kApplicationId = 0x6c6f6f70;  // "loop"
constexpr const char* kFileName = "incidents.db";

/// Each row of the table, with its incident and its group's figures. Those do not yet have an open incident.
std::string rows_of(const char* table) {
  return fmt::format(R"(
    SELECT message, shown, coalesce(count, 0) + (NOT is_counted), coalesce(total_ms, 0) + iif(is_counted, 0, blamed_ms) AS total,
           max(coalesce(longest_ms, 0), coalesce(blamed_ms, 0)), untimed
    FROM (SELECT id, group_key AS shown FROM {}) JOIN incidents USING (id) LEFT JOIN groups ON groups.group_key = shown
    LEFT JOIN (SELECT id AS member, group_key AS its, blamed_ms FROM members) ON member = id AND its = shown )",
                     table);
}

std::int64_t whole_ms(double seconds) { return std::llround(seconds * 1000); }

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
SQLite::Statement query(SQLite::Database& database, const std::string& sql, const Values&... values) {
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
  for (v1::Blame& blame : *incident.mutable_blame()) blame.set_seconds(blame.share() * seconds);
}

v1::ListIncidentsResponse read_rows(SQLite::Statement rows) {
  v1::ListIncidentsResponse response;
  while (rows.executeStep()) {
    v1::Incident& incident = *response.add_incidents();
    if (!incident.ParseFromString(rows.getColumn(0).getString()))
      throw std::runtime_error("an incident in the store is damaged");
    incident.set_group(rows.getColumn(1).getString());
    incident.set_repeats(static_cast<std::uint64_t>(rows.getColumn(2).getInt64()));
    incident.set_group_total_seconds(rows.getColumn(3).getDouble() / 1000);
    incident.set_group_longest_seconds(rows.getColumn(4).getDouble() / 1000);
    incident.set_group_total_is_partial(rows.getColumn(5).getInt64() > 0);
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
  if (database.check_format(file) == kFormat) return database;
  // A reader leaves an older store as it is, and migrates a copy.
  IncidentDatabase copy(":memory:", SQLITE_OPEN_READWRITE);
  SQLite::Backup(copy.connection_, database.connection_).executeStep();
  copy.create_tables();
  return copy;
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

std::int64_t IncidentDatabase::check_format(const std::filesystem::path& file) {
  if (connection_.execAndGet("PRAGMA application_id").getInt64() != kApplicationId) {
    throw std::runtime_error(file.string() + " is not an incident store; move it away to start a new one");
  }
  const std::int64_t format = connection_.execAndGet("PRAGMA user_version").getInt64();
  if (format < 1 || format > kFormat) {
    throw std::runtime_error(fmt::format("{} has format {}, and this loopscope reads format {}; upgrade loopscope",
                                         file.string(), format, kFormat));
  }
  if (connection_.execAndGet("PRAGMA quick_check(1)").getString() != "ok")
    throw std::runtime_error(file.string() + " is damaged; move it away to start a new store");
  return format;
}

void IncidentDatabase::create_tables() {
  in_transaction(connection_, [this] {
    if (connection_.execAndGet("PRAGMA user_version").getInt64() == kFormat) return;
    // The tables of format 1, and then what makes that format 2.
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
      CREATE TABLE IF NOT EXISTS groups (group_key TEXT PRIMARY KEY, count INTEGER NOT NULL);

      CREATE TABLE members (
        group_key TEXT NOT NULL, id TEXT NOT NULL, blamed_ms INTEGER NOT NULL, UNIQUE (id, group_key));
      CREATE INDEX members_by_group ON members (group_key);
      INSERT INTO members SELECT group_key, id, duration_ms FROM incidents ORDER BY revision;
      ALTER TABLE groups ADD total_ms INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE groups ADD longest_ms INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE groups ADD untimed INTEGER NOT NULL DEFAULT 0;
      UPDATE groups SET (total_ms, longest_ms, untimed) = (
        SELECT total(duration_ms), coalesce(max(duration_ms), 0), groups.count - count(*) FROM incidents
        WHERE group_key = groups.group_key AND is_counted))",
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
  if (auto row = query(connection_, "SELECT message, is_counted, group_key FROM incidents WHERE id = ?", incident.id());
      row.executeStep()) {
    if (v1::Incident earlier; earlier.ParseFromString(row.getColumn(0).getString())) {
      earlier.set_group(row.getColumn(2).getString());
      keep_earlier_evidence(earlier, incident);
    }
    // Its groups may change for as long as it is open, and one that was interrupted may open again.
    if (row.getColumn(1).getInt64() != 0) {
      query(connection_, R"(UPDATE groups SET count = count - 1, total_ms = total_ms - blamed_ms
                            FROM members WHERE members.group_key = groups.group_key AND id = ?)",
            incident.id())
          .exec();
    }
    query(connection_, "DELETE FROM members WHERE id = ?", incident.id()).exec();
  }
  const bool is_open = incident.state() == "open";
  auto insert = query(connection_, "INSERT OR REPLACE INTO incidents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      incident.id(), incident.group(), incident.service_name(), writer, is_open, !is_open,
                      unix_ms(incident.start_time()), unix_ms_now(), whole_ms(incident.duration_seconds()));
  const std::string message = incident.SerializeAsString();
  insert.bindNoCopy(10, message.data(), static_cast<int>(message.size()));
  insert.exec();

  std::map<std::string, double> shares;
  for (const v1::Blame& blame : incident.blame()) {
    if (!blame.group().empty()) shares[blame.group()] += blame.share();
  }
  if (shares.empty()) shares[incident.group()] = 1;
  for (const auto& [group, share] : shares)
    add_member(group, incident.id(), whole_ms(share * incident.duration_seconds()), is_open);
}

/// An incident is kept for as long as any of its groups keeps it.
void IncidentDatabase::add_member(const std::string& group, const std::string& id, std::int64_t blamed_ms,
                                  bool is_open) {
  query(connection_, "INSERT INTO members VALUES (?, ?, ?)", group, id, blamed_ms).exec();
  if (is_open) return;
  query(connection_, R"(
    INSERT INTO groups VALUES (?1, 1, ?2, ?2, 0)
    ON CONFLICT (group_key) DO UPDATE SET count = count + 1, total_ms = total_ms + ?2, longest_ms = max(longest_ms, ?2))",
        group, blamed_ms)
      .exec();
  auto dropped = query(connection_, R"(
    DELETE FROM members WHERE group_key = ?1 AND NOT (SELECT is_open FROM incidents WHERE id = members.id)
      AND rowid NOT IN (SELECT rowid FROM members WHERE group_key = ?1 ORDER BY rowid DESC LIMIT ?2)
      AND rowid NOT IN (SELECT rowid FROM members WHERE group_key = ?1 ORDER BY blamed_ms DESC LIMIT ?2)
    RETURNING id)",
                       group, kKeptPerGroup);
  while (dropped.executeStep()) {
    query(connection_, "DELETE FROM incidents WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM members WHERE id = ?1)",
          dropped.getColumn(0).getString())
        .exec();
  }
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
  connection_.exec(
      "DELETE FROM members WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE id = members.id);"
      "DELETE FROM groups WHERE NOT EXISTS (SELECT 1 FROM members WHERE group_key = groups.group_key)");
}

void IncidentDatabase::interrupt_open(const std::string& writer) {
  in_transaction(connection_, [&] {
    auto open = read_rows(query(connection_, rows_of("incidents") + "WHERE is_open AND writer = ?", writer));
    for (v1::Incident& incident : *open.mutable_incidents()) {
      restate(incident, incident.duration_seconds(), "interrupted");
      put(incident, writer);
    }
  });
}

v1::ListIncidentsResponse IncidentDatabase::list(const v1::ListIncidentsRequest& request) {
  const std::int64_t limit = request.limit() == 0 ? 100 : std::min<std::int64_t>(request.limit(), 1000);
  auto rows = query(connection_, rows_of(request.one_per_group() ? "members" : "incidents") + R"(
    WHERE ?1 IN ('', service_name) AND (NOT ?3 OR is_open) AND (NOT ?2 OR is_open OR id = (
      SELECT id FROM members JOIN incidents USING (id) WHERE members.group_key = shown ORDER BY start_ms DESC LIMIT 1))
    ORDER BY iif(?5, total, 0) DESC, start_ms DESC, revision DESC, blamed_ms DESC LIMIT ?4)",
                    request.service_name(), request.one_per_group(), request.only_open(), limit, request.by_total());
  return without_timelines(read_rows(std::move(rows)));
}

v1::Incident IncidentDatabase::get(const std::string& id) {
  const auto found =
      read_rows(query(connection_, rows_of("incidents") + "WHERE substr(id, 1, length(?1)) = lower(?1) LIMIT 2", id));
  if (id.empty() || found.incidents().empty())
    throw std::out_of_range(fmt::format("no stored incident has the id {:?}", id));
  if (found.incidents_size() > 1)
    throw std::invalid_argument(fmt::format("several incidents' ids begin with {:?}", id));
  return found.incidents(0);
}

v1::ListIncidentsResponse IncidentDatabase::changed_since(std::int64_t& revision, const std::string& service_name) {
  const std::int64_t latest = connection_.execAndGet("SELECT max(revision) FROM incidents").getInt64();
  const std::int64_t since = std::exchange(revision, latest);
  return without_timelines(
      read_rows(query(connection_,
                      rows_of("incidents") + "WHERE ?1 IN ('', service_name) AND revision > ?2 AND revision <= ?3 AND "
                                             "(?2 >= 0 OR is_open) ORDER BY revision",
                      service_name, since, latest)));
}

}  // namespace loopscope
