#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "agent/model/notes.h"

namespace loopscope {

/// Hands out the small numbers that label processes and loops, and carries a slot's counters from one occupant to the
/// next. So a restart makes no new series, and no counter goes back.
class SlotTable {
 public:
  static constexpr std::uint32_t kMostSlots = 8192;
  /// Each is some 400 series, and a build or a test run can leave thousands.
  static constexpr std::size_t kMostVacantShown = 64;

  /// The wanted slot if it is free, else the lowest. A slot is never passed on to another user.
  std::uint32_t take_process_slot(const std::string& service, uid_t uid, std::optional<std::uint32_t> wanted);
  void free_process_slot(const std::string& service, std::uint32_t process);

  struct Placement {
    Slot slot;
    Totals offset;
  };
  /// `counted` is what earlier agents have exported of this loop, if `notes` says that there were any.
  Placement take_loop_slot(const std::string& service, std::uint32_t process, bool is_main,
                           const std::optional<Notes>& notes, const Totals& counted);
  void free_loop_slot(const std::string& service, Slot slot, std::uint32_t abilities, const Totals& totals, Instant at);

  /// Describes the latest of the slots that nobody has taken since they were freed at `since` or later.
  void describe_vacant(Instant since, google::protobuf::RepeatedPtrField<v1::Loop>& loops) const;

 private:
  struct ProcessSlot {
    uid_t uid;
    bool taken;
  };
  struct LoopSlot {
    std::optional<Instant> vacant_since;
    std::uint32_t abilities;
    Totals totals;
  };

  void forget_longest_vacant();
  void forget_if_unused(const std::string& service, std::uint32_t process);

  std::map<std::pair<std::string, std::uint32_t>, ProcessSlot> processes_;
  std::map<std::pair<std::string, Slot>, LoopSlot> loops_;
};

/// "main" or "worker-N".
std::string loop_name(Slot slot);

}  // namespace loopscope
