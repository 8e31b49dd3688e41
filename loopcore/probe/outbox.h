#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>

namespace loopcore {

/// Guards the link to the agent. fork() and the start and end of each loop take it, so whoever holds it does nothing
/// that can wait, or whose time grows with the program. Never destroyed: the helper thread runs on during exit.
inline constinit std::mutex link_mutex;

/// One connection to the agent. Files that were sent on an earlier one must be sent again.
struct Outbox {
  /// Slow work, which the helper thread does without link_mutex. It must own what it uses: its loop may be gone.
  using Errand = std::function<void(const Outbox& unlocked)>;

  std::uint64_t connection;
  bool is_locked;  ///< Whether its user holds link_mutex.

  /// Sends the message up to `end`, by default whole. A message that does not fit is dropped.
  template <class Message>
  bool send(const Message& message, int descriptor = -1, const void* end = nullptr) const {
    const auto* start = reinterpret_cast<const std::byte*>(&message);
    const auto* stop = end != nullptr ? static_cast<const std::byte*>(end) : start + sizeof message;
    return send_bytes({start, stop}, descriptor);
  }
  bool send_bytes(std::span<const std::byte> message, int descriptor) const;

  /// It needs link_mutex.
  static void defer(Errand errand);
};

}  // namespace loopcore
