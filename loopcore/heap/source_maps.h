#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "loopcore/segment/samples.h"

namespace loopcore::node {

/// The source maps of the scripts that have been on a sampled stack. Either thread may note one.
class SourceMaps {
 public:
  /// It has a local file's path, or else a data URL.
  struct Place {
    segment::SourceMapFile message;
    std::string path{};
    std::string data_url{};
  };

  [[nodiscard]] bool knows(const segment::ScriptName& script);
  /// `url` is that of the script's sourceMappingURL comment, or empty.
  void note(const segment::ScriptName& script, std::string url);

  /// Those that were noted since the last call.
  std::vector<Place> take_new();
  /// A new connection has none of them. True if they were forgotten for that.
  bool use_connection(std::uint64_t connection);

 private:
  std::mutex mutex_;
  bool has_new_ = false;
  std::uint64_t connection_ = 0;
  std::map<std::string, std::string, std::less<>> by_script_;  ///< The URL is kept only until the map is sent.
};

}  // namespace loopcore::node
