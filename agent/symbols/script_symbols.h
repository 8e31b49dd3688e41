#pragma once

#include <map>
#include <string>

#include "agent/ingest/probe_message.h"
#include "agent/symbols/source_map.h"
#include "agent/symbols/stack_sample.h"

namespace loopscope {

/// One process's JavaScript stacks, through the source maps that it has sent.
class ScriptSymbols {
 public:
  static constexpr std::size_t kLargestMap = 64U << 20U;
  static constexpr std::size_t kMostMapBytes = 256U << 20U;

  void add_source_map(const ProbeMessage& message);
  [[nodiscard]] StackSample resolve(const ProbeMessage& message) const;

 private:
  std::map<std::string, SourceMap, std::less<>> maps_;
  std::size_t map_bytes_ = 0;
};

}  // namespace loopscope
