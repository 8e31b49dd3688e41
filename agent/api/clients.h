#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "agent/core/refusal.h"

namespace loopscope {

/// The clients of one kind of stream.
template <class Client>
struct Clients {
  std::size_t most;
  const char* when_full;          ///< Follows that number.
  std::function<void()> changed;  ///< Called unlocked, once what they want is not what it was.
  mutable std::mutex mutex{};
  std::list<Client> all{};
};

/// A client's place among them.
template <class Client>
class Subscription {
 public:
  /// Throws Refusal.
  Subscription(Clients<Client>& clients, Client client) : clients_(clients) {
    std::unique_lock lock(clients_.mutex);
    if (clients_.all.size() >= clients_.most)
      throw Refusal(Refusal::kLimit, std::to_string(clients_.most) + clients_.when_full);
    client_ = clients_.all.insert(clients_.all.end(), std::move(client));
    lock.unlock();
    clients_.changed();
  }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() {
    std::unique_lock lock(clients_.mutex);
    clients_.all.erase(client_);
    lock.unlock();
    clients_.changed();
  }

  /// Under the mutex.
  Client& operator*() const { return *client_; }

 private:
  Clients<Client>& clients_;
  typename std::list<Client>::iterator client_;
};

}  // namespace loopscope
