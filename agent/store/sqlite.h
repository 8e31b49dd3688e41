#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace loopscope::sqlite {

/// Everything here throws this.
class Error : public std::runtime_error {
 public:
  explicit Error(sqlite3* connection)
      : std::runtime_error(sqlite3_errmsg(connection)), code_(sqlite3_errcode(connection)) {}
  [[nodiscard]] bool is_damage() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }
  [[nodiscard]] bool is_full_disk() const { return code_ == SQLITE_FULL; }
  [[nodiscard]] bool is_locked() const { return code_ == SQLITE_BUSY; }

 private:
  int code_;
};

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  template <class... Values>
  Statement(sqlite3* connection, const char* sql, const Values&... values) : connection_(connection) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(connection, sql, -1, &statement, nullptr) != SQLITE_OK) throw Error(connection);
    statement_.reset(statement);
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
  }

  /// False after the last row.
  bool next() {
    const int status = sqlite3_step(statement_.get());
    if (status != SQLITE_ROW && status != SQLITE_DONE) throw Error(connection_);
    return status == SQLITE_ROW;
  }

  std::int64_t number(int column) { return sqlite3_column_int64(statement_.get(), column); }
  std::string bytes(int column) {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return start == nullptr
               ? ""
               : std::string(start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column)));
  }

 private:
  // NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is one
  void bind(int index, std::int64_t number) { sqlite3_bind_int64(statement_.get(), index, number); }
  void bind(int index, const std::string& text) {
    sqlite3_bind_text64(statement_.get(), index, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  void bind(int index, Blob blob) {
    sqlite3_bind_blob64(statement_.get(), index, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT);
  }
  // NOLINTEND(performance-no-int-to-ptr)

  sqlite3* connection_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, &sqlite3_finalize};
};

class Connection {
 public:
  Connection(const std::string& path, int flags) {
    sqlite3* connection = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &connection, flags, nullptr);
    connection_.reset(connection);
    if (status != SQLITE_OK) throw Error(connection);
    sqlite3_busy_timeout(connection, 2000);
    // A container with a read-only root has no folder for temporary files.
    script("PRAGMA temp_store = MEMORY");
  }

  template <class... Values>
  Statement query(const char* sql, const Values&... values) {
    return {connection_.get(), sql, values...};
  }

  template <class... Values>
  void run(const char* sql, const Values&... values) {
    for (Statement statement = query(sql, values...); statement.next();) continue;
  }

  /// The first column of the first row, or 0.
  template <class... Values>
  std::int64_t number(const char* sql, const Values&... values) {
    Statement statement = query(sql, values...);
    return statement.next() ? statement.number(0) : 0;
  }

  void script(const std::string& sql) {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      throw Error(connection_.get());
  }

  template <class Work>
  void transaction(Work work) {
    run("BEGIN IMMEDIATE");
    try {
      work();
      run("COMMIT");
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, &sqlite3_close};
};

}  // namespace loopscope::sqlite
