#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "loopcore/segment/layout.h"

namespace loopcore {

/// Says what the running callback is called. It is asked only about slow callbacks and late timers.
class CallbackNamer {
 public:
  /// False if the callback has no known name.
  virtual bool name_running_callback(segment::Name& name) = 0;

 protected:
  ~CallbackNamer() = default;
};

/// Writes a name into the segment once, however many events refer to it.
class NameTable {
 public:
  using Names = decltype(segment::Segment::names);

  explicit NameTable(Names& names) : names_(names) {}

  segment::NameId intern(const segment::Name& name) {
    const std::hash<std::string_view> hash;
    segment::NameId& id = recent_[(hash(name.function.view()) ^ hash(name.file.view()) ^ name.line) % recent_.size()];
    // An old record is written anew, or it could be overwritten before the agent reads the event that refers to it.
    const bool fresh = id != 0 && names_.count() - id < Names::kReadable / 2;
    if (!fresh || names_.read(id - 1) != name) id = static_cast<segment::NameId>(names_.push(name) + 1);
    return id;
  }

 private:
  Names& names_;
  std::array<segment::NameId, 256> recent_{};
};

}  // namespace loopcore
