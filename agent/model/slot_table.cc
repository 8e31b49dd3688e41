#include "agent/model/slot_table.h"

#include <algorithm>
#include <span>
#include <vector>

namespace loopscope {

std::string loop_name(Slot slot) { return slot.loop == 0 ? "main" : "worker-" + std::to_string(slot.loop); }

std::uint32_t SlotTable::take_process_slot(const std::string& service, uid_t uid, std::optional<std::uint32_t> wanted) {
  const auto is_free = [&](std::uint32_t process) {
    const auto found = processes_.find({service, process});
    return found == processes_.end() || (!found->second.taken && found->second.uid == uid);
  };
  std::uint32_t process = wanted && *wanted < kMostSlots && is_free(*wanted) ? *wanted : 0;
  while (!is_free(process)) ++process;
  processes_[{service, process}] = {uid, true};
  return process;
}

void SlotTable::free_process_slot(const std::string& service, std::uint32_t process) {
  processes_.at({service, process}).taken = false;
  forget_if_unused(service, process);
}

SlotTable::Placement SlotTable::take_loop_slot(const std::string& service, std::uint32_t process, bool is_main,
                                               const std::optional<Notes>& notes, const Totals& counted) {
  const auto is_free = [&](std::uint32_t loop) {
    const auto found = loops_.find({service, {process, loop}});
    return found == loops_.end() || found->second.vacant_since;
  };
  Slot slot{process, is_main ? 0U : 1U};
  if (notes && notes->slot.loop < kMostSlots && is_free(notes->slot.loop)) slot.loop = notes->slot.loop;
  while (!is_free(slot.loop)) ++slot.loop;

  if (loops_.size() >= kMostSlots) forget_longest_vacant();
  const auto [entry, is_new] = loops_.try_emplace({service, slot});
  entry->second.vacant_since.reset();
  if (!notes) return {slot, entry->second.totals};
  if (is_new && notes->slot == slot) return {slot, notes->offset};
  // Its past was counted under other labels, or is part of the slot's totals already.
  return {slot, entry->second.totals - counted};
}

void SlotTable::free_loop_slot(const std::string& service, Slot slot, std::uint32_t abilities, const Totals& totals,
                               Instant at) {
  loops_.at({service, slot}) = {at, abilities, totals};
}

void SlotTable::describe_vacant(Instant since, google::protobuf::RepeatedPtrField<v1::Loop>& loops) const {
  std::vector<const decltype(loops_)::value_type*> vacant;
  for (const auto& entry : loops_) {
    if (entry.second.vacant_since >= since) vacant.push_back(&entry);
  }
  std::ranges::sort(vacant, std::greater{}, [](const auto* entry) { return *entry->second.vacant_since; });
  for (const auto* entry : std::span(vacant).first(std::min(vacant.size(), kMostVacantShown))) {
    const auto& [key, slot] = *entry;
    v1::Loop& loop = *loops.Add();
    loop.set_service_name(key.first);
    loop.set_process(key.second.process);
    loop.set_loop(loop_name(key.second));
    loop.set_serves(key.second.loop == 0);
    slot.totals.describe(slot.abilities, loop);
  }
}

void SlotTable::forget_longest_vacant() {
  const auto oldest = std::ranges::min_element(
      loops_, {}, [](const auto& entry) { return entry.second.vacant_since.value_or(Instant::max()); });
  if (!oldest->second.vacant_since) return;
  const auto [service, slot] = oldest->first;
  loops_.erase(oldest);
  forget_if_unused(service, slot.process);
}

void SlotTable::forget_if_unused(const std::string& service, std::uint32_t process) {
  const auto loop = loops_.lower_bound({service, {process, 0}});
  const bool has_loop = loop != loops_.end() && loop->first.first == service && loop->first.second.process == process;
  if (!has_loop && !processes_.at({service, process}).taken) processes_.erase({service, process});
}

}  // namespace loopscope
