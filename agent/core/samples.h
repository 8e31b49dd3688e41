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

/// What a probe can be asked. loopcore/segment/handshake.h says what they mean.
enum class Question : std::uint8_t { kAcceptQueue, kSample, kFollow, kProfile, kProfileSleep, kJobStacks };

/// The probe found its loop busy. A stack may follow.
struct SampleReply {
  SampleTime time;
  Wait wait;
  bool is_in_debugger;
  std::string system_call{};
  const char* stream = "";  ///< "stdout" or "stderr", if that call is a write to one.
};

/// A template that a framework has declared, with the method that it was asked with. Both are empty for none.
struct Route {
  std::string method;
  std::string pattern;

  auto operator<=>(const Route&) const = default;
};

/// Any part may be unknown.
struct Request {
  std::string method;
  std::string path;
  std::string traceparent;
  std::string route{};

  [[nodiscard]] Route as_route() const { return route.empty() ? Route{} : Route{method, route}; }

  auto operator<=>(const Request&) const = default;
};

struct Sample {
  SampleTime time{};
  StackRef stack{};  ///< Null until it has its names, and if it has no frames.
  Nanos weight{};
  std::uint32_t questions = 0;  ///< How many it answers.
  bool is_blocked = false;      ///< In a system call of the program's.
  std::optional<Request> request{};
  Nanos busy{};
  Phase phase{};
  bool is_asleep = false;  ///< For any reason.
  bool is_periodic = false;
  std::uint64_t job = 0;         ///< If it is of the code that has submitted a job: NotedJob::id.
  std::uint64_t microtasks = 0;  ///< If this has changed, a microtask has ended.
  Nanos on_cpu{};                ///< Its thread's total, or zero.
};

struct ScriptSample {
  struct Frame {
    Function function;
    std::uint32_t line;
    std::uint32_t column;
    std::uint32_t definition_column;
    bool line_is_definition;
    bool is_defined_at_name;
    bool is_minified;
    bool is_async = false;
    bool passes_on = false;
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
  bool is_part = false;  ///< Of the ScriptSample that follows.
};

using SymbolWork = std::variant<ModuleFile, SourceMapFile, ScriptSample, NativeSample>;

}  // namespace loopscope
