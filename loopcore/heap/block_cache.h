#pragma once

#include <algorithm>
#include <array>

#include "loopcore/proc/memory.h"

namespace loopcore::node {

/// Reads words through the kernel, which takes as long for a block as for one of them. It keeps the latest blocks, so
/// it suits only memory that is not changing. It is safe in a signal handler.
class BlockCache {
 public:
  /// Zero if it cannot be read.
  std::uintptr_t word_at(std::uintptr_t address) {
    const std::uintptr_t number = address / sizeof(Block);
    if (number == 0) return 0;
    if (numbers_[latest_] != number)
      latest_ = static_cast<std::size_t>(std::ranges::find(numbers_, number) - numbers_.begin());
    if (latest_ == kBlocks) {
      latest_ = reads_++ % kBlocks;
      numbers_[latest_] = number;
      if (read_memory(number * sizeof(Block), &blocks_[latest_], sizeof(Block)) != sizeof(Block)) blocks_[latest_] = {};
    }
    return blocks_[latest_][address % sizeof(Block) / sizeof(std::uintptr_t)];
  }

  void forget() { numbers_ = {}; }
  /// The blocks of an object that begins there.
  void forget(std::uintptr_t address) {
    std::ranges::replace_if(
        numbers_, [first = address / sizeof(Block)](std::uintptr_t it) { return it - first < 2; }, 0);
  }
  [[nodiscard]] std::size_t reads() const { return reads_; }

 private:
  static constexpr std::size_t kBlocks = 64;
  using Block = std::array<std::uintptr_t, 128>;

  std::size_t reads_ = 0;
  std::size_t latest_ = 0;
  std::array<std::uintptr_t, kBlocks> numbers_{};
  std::array<Block, kBlocks> blocks_;  ///< Left as they are until they are read.
};

}  // namespace loopcore::node
