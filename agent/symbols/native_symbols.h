#pragma once

#include <map>
#include <memory>
#include <vector>

#include "agent/ingest/probe_message.h"
#include "agent/symbols/native_module.h"
#include "agent/symbols/stack_sample.h"

namespace loopscope {

/// Unwinds one process's copied stacks by the call frame information in its files, so it needs no frame pointers.
class NativeSymbols {
 public:
  static constexpr std::size_t kMostModules = 256;
  static constexpr std::size_t kMostFrames = 128;

  NativeSymbols();
  NativeSymbols(const NativeSymbols&) = delete;
  NativeSymbols& operator=(const NativeSymbols&) = delete;

  void add_module(ProbeMessage message);
  StackSample resolve(const ProbeMessage& message);

 private:
  struct Mapped {
    std::uint64_t start;
    NativeModule module;
  };
  /// What libdw's callbacks read and write during one unwinding.
  struct Unwinding {
    const loopcore::segment::NativeStack* untrusted;
    std::size_t size;
    std::optional<std::uint64_t> guessed_frame_pointer{};
    std::vector<std::uint64_t> addresses{};
    std::uint64_t last_stack_pointer = 0;

    [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
  };

  NativeModule* module_at(std::uint64_t address);
  void unwind();
  std::optional<std::uint64_t> find_frame_pointer();

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  bool is_attached_ = false;
  std::map<std::uint64_t, Mapped> modules_;  ///< By the end of their code.
  Unwinding unwinding_{};
};

}  // namespace loopscope
