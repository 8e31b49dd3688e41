#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "loopcore/terms/terms.h"

namespace loopcore {

/// Where a thread sleeps, as the kernel tells it without disturbing the thread.
struct Sleep {
  std::int64_t system_call;
  std::uintptr_t stack_pointer;
  std::uintptr_t pc;
  std::uint64_t first_argument = 0;

  /// From the thread's file `syscall`. That says "running", or: the call's number, its six arguments, the stack pointer
  /// and the pc. In a page fault the number is -1 and there are no arguments.
  static std::optional<Sleep> read(int file) {
    std::array<char, 256> text{};
    if (pread(file, text.data(), text.size() - 1, 0) <= 0) return std::nullopt;
    char* rest = nullptr;
    Sleep sleep{std::strtoll(text.data(), &rest, 10), 0, 0};
    if (rest == text.data()) return std::nullopt;
    sleep.first_argument = std::strtoull(rest, nullptr, 16);
    while (*rest == ' ') {
      const char* before = rest;
      sleep.stack_pointer = std::exchange(sleep.pc, std::strtoull(rest, &rest, 16));
      if (rest == before) return std::nullopt;
    }
    return sleep;
  }

  [[nodiscard]] terms::Wait wait(bool is_in_gc) const {
    constexpr std::array<std::int64_t, 7> kForMemory{-1,           SYS_mmap,    SYS_munmap, SYS_mremap,
                                                     SYS_mprotect, SYS_madvise, SYS_brk};
    if (std::ranges::count(kForMemory, system_call) > 0) return terms::Wait::kPage;
    return is_in_gc ? terms::Wait::kCollector : terms::Wait::kCall;
  }
  /// The first argument, if that may be stdout or stderr.
  [[nodiscard]] std::uint64_t stream() const { return first_argument <= STDERR_FILENO ? first_argument : 0; }

  bool operator==(const Sleep&) const = default;
};

}  // namespace loopcore
