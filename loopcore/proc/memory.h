#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace loopcore {

/// Whose memory is read. A probe sets its own process as its link to the agent starts, since asking each time would add
/// a third to a read. `diagnose` sets the process that it looks at.
inline constinit std::atomic<pid_t> memory_owner = 0;

/// Copies from an address that may be bad, and returns how much it could. The kernel does the reading, so nothing can
/// fault. It is safe in a signal handler, and a process needs no privilege to read itself.
inline std::size_t read_memory(std::uintptr_t address, void* into, std::size_t size) {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t copied = process_vm_readv(memory_owner.load(std::memory_order_relaxed), &local, 1, &remote, 1, 0);
  return copied < 0 ? 0 : static_cast<std::size_t>(copied);
}

/// Zeros if it cannot be read.
template <class Value>
Value read_at(std::uintptr_t address) {
  Value value{};
  constexpr std::size_t kSize = sizeof(Value);  // NOLINT(bugprone-sizeof-expression): it may well be a pointer
  return read_memory(address, &value, kSize) == kSize ? value : Value{};
}

/// As many as can be read.
inline std::vector<std::uintptr_t> read_words(std::uintptr_t address, std::size_t most) {
  std::vector<std::uintptr_t> words(most);
  words.resize(read_memory(address, words.data(), most * sizeof address) / sizeof address);
  return words;
}

struct Extent {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool holds(std::uintptr_t address) const { return address >= start && address < end; }
  [[nodiscard]] bool holds(const void* address) const { return holds(reinterpret_cast<std::uintptr_t>(address)); }
};

}  // namespace loopcore
