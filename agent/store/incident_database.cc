#include "agent/store/incident_database.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "agent/core/time.h"
#include "agent/store/store_file.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

constexpr StoreFile kFile{"incidents.db", "an incident", 0x6c6f6f70, IncidentDatabase::kFormat};  // "loop"
constexpr std::int64_t kHourMs = 3'600'000;

/// Each row of the table, with its incident and its group's figures. Those do not yet have an open incident.
std::string rows_of(const char* table, const char* groups = "groups") {
  return fmt::format(R"(
    SELECT message, shown, max(coalesce(count, 0) + (NOT is_counted), 1),
           max(coalesce(total_ms, 0) + iif(is_counted, 0, blamed_ms), coalesce(blamed_ms, 0)) AS total,
           max(coalesce(longest_ms, 0), coalesce(blamed_ms, 0)), untimed
    FROM (SELECT id, group_key AS shown FROM {}) JOIN incidents USING (id) LEFT JOIN {} AS figures ON figures.group_key = shown
    LEFT JOIN (SELECT id AS member, group_key AS its, blamed_ms FROM members) ON member = id AND its = shown )",
                     table, groups);
}

std::int64_t whole_ms(double seconds) { return std::llround(seconds * 1000); }

std::int64_t unix_ms(const google::protobuf::Timestamp& time) {
  return time.seconds() * 1000 + time.nanos() / 1'000'000;
}

std::int64_t unix_ms(WallTime time) { return time.time_since_epoch() / 1ms; }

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

/// An incident is kept for as long as any of its groups keeps it.
void add_member(Statements& query, const std::string& group, const std::string& id, std::int64_t blamed_ms,
                bool is_open) {
  query("INSERT INTO members VALUES (?, ?, ?)", group, id, blamed_ms).exec();
  if (is_open) return;
  query(R"(
    INSERT INTO groups VALUES (?1, 1, ?2, ?2, 0, 0)
    ON CONFLICT (group_key) DO UPDATE SET count = count + 1, total_ms = total_ms + ?2, longest_ms = max(longest_ms, ?2))",
        group, blamed_ms)
      .exec();
  query(R"(
    INSERT INTO hours SELECT ?1, start_ms / ?4, 1, ?2, ?2 FROM incidents WHERE id = ?3
    ON CONFLICT DO UPDATE SET count = count + 1, total_ms = total_ms + ?2, longest_ms = max(longest_ms, ?2))",
        group, blamed_ms, id, kHourMs)
      .exec();
  auto& dropped = query(R"(
    DELETE FROM members WHERE group_key = ?1 AND NOT (SELECT is_open FROM incidents WHERE id = members.id)
      AND rowid NOT IN (SELECT rowid FROM members WHERE group_key = ?1 ORDER BY rowid DESC LIMIT ?2)
      AND rowid NOT IN (SELECT rowid FROM members WHERE group_key = ?1 ORDER BY blamed_ms DESC LIMIT ?2)
    RETURNING id)",
                        group, IncidentDatabase::kKeptPerGroup);
  while (dropped.executeStep()) {
    query("DELETE FROM incidents WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM members WHERE id = ?1)",
          dropped.getColumn(0).getString())
        .exec();
  }
}

void put_one(Statements& query, v1::Incident incident, const std::string& writer) {
  if (auto& row = query("SELECT message, is_counted, group_key FROM incidents WHERE id = ?", incident.id());
      row.executeStep()) {
    if (v1::Incident earlier; earlier.ParseFromString(row.getColumn(0).getString())) {
      earlier.set_group(row.getColumn(2).getString());
      keep_earlier_evidence(earlier, incident);
    }
    const bool was_counted = row.getColumn(1).getInt64() != 0;
    row.reset();
    // Its groups may change for as long as it is open, and one that was interrupted may open again.
    if (was_counted) {
      query(R"(UPDATE groups SET count = count - 1, total_ms = total_ms - blamed_ms
                            FROM members WHERE members.group_key = groups.group_key AND id = ?)",
            incident.id())
          .exec();
      query(R"(UPDATE hours SET count = count - 1, total_ms = total_ms - blamed_ms
                            FROM members JOIN incidents USING (id)
                            WHERE members.group_key = hours.group_key AND id = ? AND hour = start_ms / ?)",
            incident.id(), kHourMs)
          .exec();
    }
    query("DELETE FROM members WHERE id = ?", incident.id()).exec();
  }
  const bool is_open = incident.state() == "open";
  auto& insert =
      query("INSERT OR REPLACE INTO incidents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", incident.id(),
            incident.group(), incident.service_name(), writer, is_open, !is_open, unix_ms(incident.start_time()),
            unix_ms(std::chrono::system_clock::now()), whole_ms(incident.duration_seconds()));
  const std::string message = incident.SerializeAsString();
  insert.bindNoCopy(10, message.data(), static_cast<int>(message.size()));
  insert.exec();

  std::map<std::string, double> shares;
  for (const v1::Blame& blame : incident.blame()) {
    if (!blame.group().empty()) shares[blame.group()] += blame.share();
  }
  if (shares.empty()) shares[incident.group()] = 1;
  for (const auto& [group, share] : shares)
    add_member(query, group, incident.id(), whole_ms(share * incident.duration_seconds()), is_open);
}

}  // namespace

IncidentDatabase::IncidentDatabase(SQLite::Database connection) : connection_(std::move(connection)) {
  kFile.migrate(connection_, {R"(
    CREATE TABLE incidents (
      revision INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, group_key TEXT NOT NULL,
      service_name TEXT NOT NULL, writer TEXT NOT NULL, is_open INTEGER NOT NULL, is_counted INTEGER NOT NULL,
      start_ms INTEGER NOT NULL, written_ms INTEGER NOT NULL, duration_ms INTEGER NOT NULL, message BLOB NOT NULL);
    CREATE INDEX by_group ON incidents (group_key, start_ms);
    CREATE INDEX by_start ON incidents (start_ms);
    CREATE INDEX by_written ON incidents (written_ms);
    CREATE TABLE groups (group_key TEXT PRIMARY KEY, count INTEGER NOT NULL))",
                              R"(
    CREATE TABLE members (group_key TEXT NOT NULL, id TEXT NOT NULL, blamed_ms INTEGER NOT NULL, UNIQUE (id, group_key));
    CREATE INDEX members_by_group ON members (group_key);
    INSERT INTO members SELECT group_key, id, duration_ms FROM incidents ORDER BY revision;
    ALTER TABLE groups ADD total_ms INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE groups ADD longest_ms INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE groups ADD untimed INTEGER NOT NULL DEFAULT 0;
    UPDATE groups SET (total_ms, longest_ms, untimed) = (
      SELECT total(duration_ms), coalesce(max(duration_ms), 0), groups.count - count(*) FROM incidents
      WHERE group_key = groups.group_key AND is_counted))",
                              R"(
    CREATE TABLE hours (
      group_key TEXT NOT NULL, hour INTEGER NOT NULL, count INTEGER NOT NULL, total_ms INTEGER NOT NULL,
      longest_ms INTEGER NOT NULL, PRIMARY KEY (group_key, hour)) WITHOUT ROWID;
    INSERT INTO hours SELECT members.group_key, start_ms / 3600000, count(*), sum(blamed_ms), max(blamed_ms)
      FROM members JOIN incidents USING (id) WHERE is_counted GROUP BY 1, 2;
    ALTER TABLE groups ADD partial_until_hour INTEGER NOT NULL DEFAULT 0;
    UPDATE groups SET partial_until_hour = last + 1
      FROM (SELECT group_key AS its, sum(count) AS placed, max(hour) AS last FROM hours GROUP BY 1)
      WHERE its = group_key AND placed < count)"});
}

IncidentDatabase IncidentDatabase::open_for_reading(const std::filesystem::path& folder) {
  return IncidentDatabase(kFile.open_for_reading(folder));
}
IncidentDatabase IncidentDatabase::open_for_writing(const std::filesystem::path& folder) {
  return IncidentDatabase(kFile.open_for_writing(folder));
}
IncidentDatabase IncidentDatabase::in_memory() { return IncidentDatabase(StoreFile::in_memory()); }

void IncidentDatabase::put(std::span<const v1::Incident> incidents, const std::string& writer) {
  in_transaction(connection_, [&] {
    Statements statements(connection_);
    for (const v1::Incident& incident : incidents) put_one(statements, incident, writer);
  });
}

void IncidentDatabase::prune(const Retention& retention) {
  in_transaction(connection_, [&] { delete_beyond(retention); });
}

void IncidentDatabase::delete_beyond(const Retention& retention) {
  const std::int64_t oldest_ms = unix_ms(cautious_wall_time() - retention.age);
  query(connection_, "DELETE FROM incidents WHERE written_ms < ? AND NOT is_open", oldest_ms).exec();
  query(connection_, "DELETE FROM hours WHERE hour < ?", oldest_ms / kHourMs).exec();

  // The oldest of the largest group goes first, so that a flood of one culprit cannot push out a rare one.
  while (bytes_used(connection_) > retention.bytes) {
    query(connection_, R"(
      DELETE FROM incidents WHERE revision = (
        SELECT min(revision) FROM incidents WHERE NOT is_open GROUP BY group_key ORDER BY count(*) DESC, 1 LIMIT 1))")
        .exec();
    if (connection_.getChanges() == 0) break;
  }
  connection_.exec(
      "DELETE FROM members WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE id = members.id);"
      "DELETE FROM groups WHERE NOT EXISTS (SELECT 1 FROM members WHERE group_key = groups.group_key);"
      "DELETE FROM hours WHERE group_key NOT IN (SELECT group_key FROM groups)");
}

void IncidentDatabase::interrupt_open(const std::string& writer) {
  in_transaction(connection_, [&] {
    Statements statements(connection_);
    auto open = read_rows(query(connection_, rows_of("incidents") + "WHERE is_open AND writer = ?", writer));
    for (v1::Incident& incident : *open.mutable_incidents()) {
      restate(incident, incident.duration_seconds(), "interrupted");
      put_one(statements, incident, writer);
    }
  });
}

v1::ListIncidentsResponse IncidentDatabase::list(const v1::ListIncidentsRequest& request) {
  const std::int64_t limit = request.limit() == 0 ? 100 : std::min<std::int64_t>(request.limit(), 1000);
  const std::int64_t since = request.has_since() ? unix_ms(request.since()) : 0;
  const std::int64_t until = request.has_until() ? unix_ms(request.until()) : INT64_MAX;
  const char* const of_those_hours = R"((
    SELECT group_key, sum(count) AS count, sum(total_ms) AS total_ms, max(longest_ms) AS longest_ms,
           (SELECT ?6 / ?8 < partial_until_hour FROM groups WHERE group_key = hours.group_key) AS untimed
    FROM hours WHERE hour BETWEEN ?6 / ?8 AND (?7 - 1) / ?8 GROUP BY 1))";
  // A group is listed too if those hours had incidents of it that are no longer kept. Its newest then stands for it.
  const std::string chosen = fmt::format(R"(
    WHERE ?1 IN ('', service_name) AND (NOT ?3 OR is_open) AND iif(?2 AND NOT is_open, id = (
        SELECT id FROM members JOIN incidents USING (id) WHERE members.group_key = shown
        ORDER BY {0} DESC, start_ms DESC LIMIT 1) AND ({0} OR count > (
        SELECT count(*) FROM members JOIN incidents USING (id)
        WHERE members.group_key = shown AND start_ms / ?8 BETWEEN ?6 / ?8 AND (?7 - 1) / ?8)), {0})
    ORDER BY iif(?5, total, 0) DESC, start_ms DESC, revision DESC, blamed_ms DESC LIMIT ?4)",
                                         "(start_ms < ?7 AND (is_open OR start_ms + duration_ms >= ?6))");
  const bool has_span = request.has_since() || request.has_until();
  auto rows =
      query(connection_,
            rows_of(request.one_per_group() ? "members" : "incidents", has_span ? of_those_hours : "groups") + chosen,
            request.service_name(), request.one_per_group(), request.only_open(), limit, request.by_total(), since,
            until, kHourMs);
  v1::ListIncidentsResponse list = without_timelines(read_rows(std::move(rows)));
  for (v1::Incident& incident : *list.mutable_incidents()) {
    if (has_span) add_hours(incident, since, until);
  }
  return list;
}

void IncidentDatabase::add_hours(v1::Incident& incident, std::int64_t since_ms, std::int64_t until_ms) {
  auto hours = query(
      connection_, "SELECT hour, count, total_ms FROM hours WHERE group_key = ? AND hour BETWEEN ? AND ? AND count > 0",
      incident.group(), since_ms / kHourMs, (until_ms - 1) / kHourMs);
  while (hours.executeStep()) {
    v1::GroupHour& hour = *incident.add_group_hours();
    hour.mutable_start_time()->set_seconds(hours.getColumn(0).getInt64() * kHourMs / 1000);
    hour.set_count(hours.getColumn(1).getUInt());
    hour.set_total_seconds(hours.getColumn(2).getDouble() / 1000);
  }
}

v1::Incident IncidentDatabase::get(const std::string& id) {
  auto found =
      read_rows(query(connection_, rows_of("incidents") + "WHERE substr(id, 1, length(?1)) = lower(?1) LIMIT 2", id));
  if (id.empty() || found.incidents().empty())
    throw std::out_of_range(fmt::format("no stored incident has the id {:?}", id));
  if (found.incidents_size() > 1)
    throw std::invalid_argument(fmt::format("several incidents' ids begin with {:?}", id));
  add_hours(*found.mutable_incidents(0), 0, INT64_MAX);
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
