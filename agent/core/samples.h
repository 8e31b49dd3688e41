#pragma once

// What a probe sends beside its segments, checked. loopcore/segment/samples.h says what the fields mean.

#include <variant>

#include "agent/core/frames.h"
#include "loopcore/terms/platform.h"

namespace loopscope {

/// A descriptor from a probe, or null. See agent/detached/passed_file.h.
using PassedFile = std::shared_ptr<const int>;

struct ModuleFile {
  PassedFile file;
  std::string path;
  bool is_program;
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t file_offset;
};

struct SourceMapFile {
  PassedFile file;
  std::string script;
  std::string folder;
};

struct SampleTime {
  std::uint32_t loop_number = 0;
  Instant iteration_since;
  Instant at;
};

/// The probe found its loop busy. A stack may follow.
struct SampleReply {
  SampleTime time;
  std::string system_call;
  bool is_in_debugger;
  const char* stream = "";  ///< "stdout" or "stderr", if that call is a write to one.
};

struct Request {
  std::string method;
  std::string path;
  std::string traceparent;

  auto operator<=>(const Request&) const = default;
};

struct Sample {
  SampleTime time;
  StackRef stack{};  ///< Null until it has its names, and if it has no frames.
  /// Not zero if it was taken during or just after a native call from JavaScript: the same for all of that call.
  std::uint64_t native_call = 0;
  bool is_afterwards = false;
  std::optional<Request> request{};
  bool is_asleep = false;
};

struct ScriptSample {
  struct Frame {
    Function function;
    std::uint32_t line;
    std::uint32_t column;
    bool line_is_definition;
  };
  Sample sample;
  std::vector<Frame> frames{};
};

struct NativeSample {
  Sample sample;
  std::uint64_t pc;
  bool has_all_registers;
  loopcore::platform::Registers registers;
  std::string memory;
};

using SymbolWork = std::variant<ModuleFile, SourceMapFile, ScriptSample, NativeSample>;

}  // namespace loopscope
