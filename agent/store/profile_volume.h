#pragma once

// Writes and reads the minutes of one volume. proto/loopscope/store/minute.proto has the format.

#include <functional>

#include "agent/profile/busy_stacks.h"
#include "agent/profile/stack_table.h"

namespace loopscope {

class VolumeWriter {
 public:
  /// Compressed. Until keep(), the next call gives a minute to replace this one.
  std::string encode(const BusyStacks& minute);
  void keep();
  /// How many entries its tables have.
  [[nodiscard]] std::size_t size() const { return stacks_.indices.size(); }

 private:
  template <class Key>
  struct Table {
    std::map<Key, std::uint32_t> indices;
    std::vector<typename std::map<Key, std::uint32_t>::iterator> unkept;

    /// `write` is called if it is new.
    std::uint32_t index_of(const Key& key, const auto& write);
    void drop_unkept();
  };

  Table<FunctionRef> functions_;
  Table<BusyLabels> labels_;
  Table<std::array<std::uint64_t, 5>> frames_;
  Table<std::pair<std::uint32_t, std::uint32_t>> stacks_;
};

class VolumeReader {
 public:
  using Visit = std::function<void(const BusyLabels&, const WeightedStack&)>;

  explicit VolumeReader(StackTable& table) : table_(table) {}

  /// Each minute in turn, from the first. False if it is damaged.
  bool read(std::string_view minute, bool counts);
  /// Gives the time of those that count. Each stack lasts only for its call.
  void visit(const std::function<bool(const BusyLabels&)>& is_wanted, const Visit& each);

 private:
  StackTable& table_;
  std::vector<FunctionRef> functions_;
  std::vector<BusyLabels> labels_;
  std::vector<Frame> frames_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> stacks_;
  struct Time {
    std::uint64_t labels_and_stack;
    std::uint32_t samples;
    std::uint32_t milliseconds;
  };
  std::vector<Time> times_;
};

}  // namespace loopscope
