#pragma once

// What the store's two SQLite files have in common. Each function throws, with a message for the user.

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/VariadicBind.h>

#include <filesystem>
#include <functional>
#include <map>

namespace loopscope {

struct StoreFile {
  const char* name;
  const char* noun;  ///< With its article.
  std::int64_t application_id;
  int format;

  /// A file of a newer format, or a damaged one, is refused and left as it is. One that has no tables yet, or is of an
  /// earlier format, gives a copy in memory.
  [[nodiscard]] SQLite::Database open_for_reading(const std::filesystem::path& folder) const;
  [[nodiscard]] SQLite::Database open_for_writing(const std::filesystem::path& folder) const;
  static SQLite::Database in_memory();

  /// Unless it has this format, `steps` from its own on are run. The first of them makes format 1.
  void migrate(SQLite::Database& database, std::initializer_list<const char*> steps) const;
};

template <class... Values>
SQLite::Statement query(SQLite::Database& database, const std::string& sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  SQLite::bind(statement, values...);
  return statement;
}

/// Like query(), for statements that are run many times: parsing one takes longer than running it.
class Statements {
 public:
  explicit Statements(SQLite::Database& database) : database_(database) {}

  /// `sql` is a literal.
  template <class... Values>
  SQLite::Statement& operator()(const char* sql, const Values&... values) {
    SQLite::Statement& statement = parsed_.try_emplace(sql, database_, sql).first->second;
    statement.reset();
    SQLite::bind(statement, values...);
    return statement;
  }

 private:
  SQLite::Database& database_;
  std::map<const char*, SQLite::Statement> parsed_;
};

void in_transaction(SQLite::Database& database, const std::function<void()>& work);
std::int64_t bytes_used(SQLite::Database& database);

}  // namespace loopscope
