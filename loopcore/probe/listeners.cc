#include "loopcore/probe/listeners.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace loopcore {

void Listeners::list(std::size_t index, int descriptor) {
  if (index < kMost) descriptors_[index].store(descriptor, std::memory_order_relaxed);
}

void Listeners::set_count(std::size_t count) {
  if (count > kMost) count = 0;
  if (count == count_.load(std::memory_order_relaxed)) return;
  count_ = count;
  accept_queue_.set(count == 0 ? segment::QueueGauge::kAbsent : 0);
}

bool Listeners::measure() {
  std::uint32_t waiting = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    tcp_info info{};
    socklen_t size = sizeof info;
    // The number may belong to another file by now. Asking is harmless, and only a listener's answer is used.
    if (getsockopt(descriptors_[i], IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_LISTEN) {
      waiting += info.tcpi_unacked;  // For a listener, Linux puts the accept queue's length here.
    }
  }
  accept_queue_.set(static_cast<std::int32_t>(waiting));
  if (count_ == 0) accept_queue_.set(segment::QueueGauge::kAbsent);
  return waiting > 0;
}

}  // namespace loopcore
