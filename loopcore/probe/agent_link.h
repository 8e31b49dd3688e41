#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "loopcore/probe/agent_socket.h"
#include "loopcore/probe/guest_descriptor.h"
#include "loopcore/probe/identity.h"
#include "loopcore/probe/job_notes.h"
#include "loopcore/probe/listeners.h"
#include "loopcore/probe/loop_clock.h"
#include "loopcore/probe/recorder.h"
#include "loopcore/probe/shared_segment.h"
#include "loopcore/probe/stack_sampler.h"

namespace loopcore {

/// The parts of a watched loop that the process as a whole must reach.
struct Publication {
  SharedSegment segment;
  LoopClock clock;
  Recorder recorder{*segment, clock.now()};
  std::atomic<pthread_t> thread{pthread_self()};  ///< The last to run the loop.
  StackSampler sampler{*segment};
  Listeners listeners{segment->queues[segment::Queue::kAccept]};
  JobNotes* job_notes = nullptr;
};

/// The process's one connection to the agent, and the helper thread that keeps it.
class AgentLink {
 public:
  /// Throws AttachError.
  static void publish(Publication& publication, const ProcessDescription& process);
  static void withdraw(Publication& publication);
  /// Afterwards the helper thread no longer uses the earlier source.
  static void set_stack_source(Publication& publication, StackSource* source);
  /// For the loop's thread. It never waits: if the link is in use, the agent's next look must do.
  static void wake_agent(segment::Segment& segment);

 private:
  friend Outbox;

  struct Entry {
    Publication* publication;
    bool offered;
  };

  explicit AgentLink(const ProcessDescription& process);

  static void forget_in_child();
  static void finish_at_exit();
  void start_helper();
  void keep_connected();
  void run_errands(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool owes_offer() const;
  void connect_and_offer();
  void serve_requests();
  [[nodiscard]] Publication* find(std::uint32_t loop_number) const;
  Instant go_on_sampling();

  AgentAddresses addresses_;
  segment::Hello hello_;
  GuestDescriptor socket_;
  std::uint64_t connection_ = 0;
  std::vector<Entry> entries_;
  std::list<std::pair<std::uint64_t, Outbox::Errand>> errands_;  ///< With their connections. The first may be running.
  std::uint32_t next_loop_number_ = 0;
  std::uint32_t unoffered_loops_ = 0;
};

}  // namespace loopcore
