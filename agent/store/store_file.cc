#include "agent/store/store_file.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <span>

namespace loopscope {
namespace {

SQLite::Database connect(const std::string& path, int flags) {
  SQLite::Database database(path, flags, 2000);
  // A container with a read-only root has no folder for temporary files.
  database.exec("PRAGMA temp_store = MEMORY");
  return database;
}

std::int64_t number(SQLite::Database& database, const char* sql) { return database.execAndGet(sql).getInt64(); }

}  // namespace

SQLite::Database StoreFile::in_memory() { return connect(":memory:", SQLITE_OPEN_READWRITE); }

SQLite::Database StoreFile::open_for_reading(const std::filesystem::path& folder) const try {
  const std::string file = folder / name;
  if (access(file.c_str(), R_OK) != 0)
    throw std::runtime_error(fmt::format("cannot read {}: {}", file, std::strerror(errno)));
  SQLite::Database database = connect(file, SQLITE_OPEN_READONLY);
  // An agent was killed between making the file and making its tables.
  if (number(database, "SELECT count(*) FROM sqlite_schema") == 0) return in_memory();
  if (number(database, "PRAGMA application_id") != application_id)
    throw std::runtime_error(fmt::format("{} is not {} store; move it away to start a new one", file, noun));
  const std::int64_t found = number(database, "PRAGMA user_version");
  if (found < 1 || found > format) {
    throw std::runtime_error(
        fmt::format("{} has format {}, and this loopscope reads format {}; upgrade loopscope", file, found, format));
  }
  if (database.execAndGet("PRAGMA quick_check(1)").getString() != "ok")
    throw std::runtime_error(file + " is damaged; move it away to start a new store");
  if (found == format) return database;
  SQLite::Database copy = in_memory();
  SQLite::Backup(copy, database).executeStep();
  return copy;
} catch (const SQLite::Exception& error) {
  throw std::runtime_error(fmt::format("{} {}: {}", (folder / name).string(),
                                       error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_NOTADB
                                           ? "is damaged; move it away to start a new store"
                                           : "cannot be read",
                                       error.what()));
}

SQLite::Database StoreFile::open_for_writing(const std::filesystem::path& folder) const try {
  const std::filesystem::path file = folder / name;
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) throw std::runtime_error(fmt::format("cannot make {}: {}", folder.string(), error.message()));
  // Looked at read-only first. Merely opening it for writing could change a file that must be left alone.
  if (std::filesystem::exists(file, error)) std::ignore = open_for_reading(folder);
  // Made here, so that only its owner can read it. SQLite gives its other files the same mode.
  if (const int made = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600); made < 0 || close(made) != 0) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
  }
  SQLite::Database database = connect(file, SQLITE_OPEN_READWRITE);
  database.exec(
      "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576");
  return database;
} catch (const SQLite::Exception& error) {
  throw std::runtime_error(fmt::format("cannot write {}: {}", (folder / name).string(), error.what()));
}

void StoreFile::migrate(SQLite::Database& database, std::initializer_list<const char*> steps) const try {
  if (number(database, "PRAGMA user_version") == format) return;
  in_transaction(database, [&] {
    const auto found = static_cast<std::size_t>(number(database, "PRAGMA user_version"));
    for (const char* step : std::span(steps).subspan(std::min(found, steps.size()))) database.exec(step);
    database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, format));
  });
} catch (const SQLite::Exception& error) {
  throw std::runtime_error(fmt::format("cannot write {}: {}", database.getFilename(), error.what()));
}

/// It takes the write lock first, because waiting for that later fails at once on a store that is shared.
void in_transaction(SQLite::Database& database, const std::function<void()>& work) {
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  work();
  transaction.commit();
}

std::int64_t bytes_used(SQLite::Database& database) {
  return (number(database, "PRAGMA page_count") - number(database, "PRAGMA freelist_count")) *
         number(database, "PRAGMA page_size");
}

}  // namespace loopscope
