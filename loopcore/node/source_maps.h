#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "loopcore/probe/stack_source.h"

namespace loopcore::node {

/// The source maps of the scripts that have been on a sampled stack. Either thread may note one.
class SourceMaps {
 public:
  [[nodiscard]] bool knows(const segment::ScriptName& script);
  /// `url` is that of the script's sourceMappingURL comment, or empty.
  void note(const segment::ScriptName& script, std::string url);

  [[nodiscard]] bool has_new();
  /// For an errand: sends those that were noted since the last call. Only local files are opened.
  void send_new(const Outbox& outbox);
  /// For a new connection, which has none of them.
  void forget();

 private:
  std::mutex mutex_;
  bool has_new_ = false;
  std::map<std::string, std::string, std::less<>> by_script_;  ///< The URL is kept only until the map is sent.
};

}  // namespace loopcore::node
