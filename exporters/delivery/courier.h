#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "exporters/delivery/transport.h"

namespace loopscope::delivery {

/// Sends requests and retries them. It has a thread of its own and a bounded queue, so whatever the backend does holds
/// up nothing else. What it must drop is the least important, and is counted.
class Courier {
 public:
  static constexpr std::chrono::seconds kFlushWithin{3};

  /// A request as protobuf, which has only repeated fields. So several of them joined are one too.
  struct Parcel {
    std::string bytes;
    std::uint64_t items;
  };
  using Importance = std::pair<bool, double>;
  using Parcels = std::multimap<Importance, Parcel, std::greater<>>;

  struct Rules {
    std::string task;  ///< "export traces to http://tempo:4318"
    std::size_t most_queued;
    std::size_t most_in_a_request;
    /// How many spans a response of success says were rejected, if it can.
    std::function<std::int64_t(const std::string& response)> rejected_spans{};
  };
  struct Health {
    std::uint64_t delivered = 0;
    std::map<std::string, std::uint64_t> dropped{{"queue_full", 0}, {"rejected", 0}, {"gave_up", 0}};
    std::string problem;  ///< Why the last request failed. Empty if it did not.
  };

  /// `complain` hears each new problem, on any thread.
  Courier(Rules rules, std::unique_ptr<Transport> transport, std::function<void(const std::string&)> complain);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  /// Sends what is queued, for kFlushWithin at most.
  ~Courier();

  /// Never waits for the backend.
  void add(Parcels parcels);
  void count_dropped(const char* reason, std::uint64_t items);
  Health health();

 private:
  using Clock = std::chrono::steady_clock;

  void send_until_stopped();
  void deliver(const Parcel& request, std::unique_lock<std::mutex>& lock);
  void note_problem(const std::string& problem);

  Rules rules_;
  std::unique_ptr<Transport> transport_;
  std::function<void(const std::string&)> complain_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Parcels queued_;
  Health health_;
  bool is_stopping_ = false;
  Clock::time_point give_up_at_ = Clock::time_point::max();
  std::thread sender_{[this] { send_until_stopped(); }};
};

}  // namespace loopscope::delivery
