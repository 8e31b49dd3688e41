#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace loopcore {

/// Asking each time would add a third to a read. It is set as each process's link to the agent starts.
inline constinit std::atomic<pid_t> own_pid = 0;

/// Copies from an address that may be bad, and returns how much it could. The kernel does the reading, so nothing can
/// fault. It is safe in a signal handler, and a process needs no privilege to read itself.
inline std::size_t read_own_memory(std::uintptr_t address, void* into, std::size_t size) {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t copied = process_vm_readv(own_pid.load(std::memory_order_relaxed), &local, 1, &remote, 1, 0);
  return copied < 0 ? 0 : static_cast<std::size_t>(copied);
}

/// Zeros if it cannot be read.
template <class Value>
Value read_own(std::uintptr_t address) {
  Value value{};
  constexpr std::size_t kSize = sizeof(Value);  // NOLINT(bugprone-sizeof-expression): it may well be a pointer
  return read_own_memory(address, &value, kSize) == kSize ? value : Value{};
}

}  // namespace loopcore
