#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace loopcore::detail {

/// A queue that, unlike std::deque, allocates nothing while its depth stays about the same.
template <class Item>
class Fifo {
 public:
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::size_t size() const { return leaving_.size() - next_ + arriving_.size(); }

  template <class... Parts>
  void push(Parts&&... parts) {
    arriving_.emplace_back(std::forward<Parts>(parts)...);
  }

  Item pop() { return std::move(pop_in_place()); }

  /// The item stays where it is until the next pop.
  Item& pop_in_place() {
    if (next_ == leaving_.size()) {
      constexpr std::size_t kMostKept = 4096;
      if (leaving_.capacity() > kMostKept) leaving_ = std::vector<Item>();
      leaving_.clear();
      leaving_.swap(arriving_);
      next_ = 0;
    }
    return leaving_[next_++];
  }

 private:
  std::vector<Item> leaving_;
  std::size_t next_ = 0;
  std::vector<Item> arriving_;
};

}  // namespace loopcore::detail
