#pragma once

#include "agent/core/reading.h"
#include "agent/outside/modules.h"
#include "loopcore/heap/frame_namer.h"
#include "loopcore/heap/request_search.h"

namespace loopscope {

/// One thread's V8, in another process. A probe learns where V8 keeps things from trials. This cannot run any, and goes
/// by the shapes of what it finds.
class Isolate {
 public:
  enum class Activity : std::uint8_t { kNoScript, kScript, kCollecting, kInAtomicsWait };

  /// Whether it is the isolate of the thread that has this stack.
  static bool is_at(std::uintptr_t address, loopcore::Extent stack);

  Isolate(const OutsideProcess& process, const Modules& modules, std::uintptr_t address, loopcore::Extent stack);

  /// At each look. The thread may be running.
  Activity activity();
  /// After that, at an iteration's first look.
  void note_callback();
  /// Whether it has left the callback that it was in at the last look.
  bool has_moved_on();
  /// Before walk().
  void find_new_code();
  /// While the thread stands still. False if no JavaScript is on its stack.
  bool walk(const loopcore::segment::NativeStack& thread);

  // Of the last walk.
  /// Where on the stack the native call that the script has made begins, or zero.
  [[nodiscard]] std::uintptr_t native_until() const { return stack_->exit_frame; }
  /// Returns how many frames it has set.
  std::size_t name(loopcore::segment::ScriptStack& named);
  /// Counts the queues of ticks and microtasks that have both run entries and gained new ones since its last call.
  void count_refills(Reading& reading);

  /// Those of the scripts that name() has met since the last call.
  std::vector<loopcore::node::SourceMaps::Place> take_source_maps() { return source_maps_.take_new(); }
  /// Scripts were running, and its objects were not laid out as expected.
  [[nodiscard]] bool is_unknown() const { return has_run_scripts_ && !heap_; }

 private:
  void find_builtins(const Modules& modules, std::span<const std::uintptr_t> words);
  void find_thread_fields();
  void learn_heap(const loopcore::segment::NativeStack& thread);
  void learn_promises();
  void read_ticks();

  const OutsideProcess& process_;
  std::uintptr_t address_;
  loopcore::Extent thread_stack_;
  std::uintptr_t thread_fields_ = 0;
  std::uintptr_t exit_frame_field_ = 0;
  Activity activity_ = Activity::kNoScript;
  std::array<std::uintptr_t, 256> callers_{};
  bool has_run_scripts_ = false;
  int tries_of_promises_ = 0;

  loopcore::node::CodeRanges code_;
  std::optional<loopcore::node::HeapReader> heap_;
  loopcore::node::RequestKnowledge known_;
  loopcore::node::SourceMaps source_maps_;
  std::atomic<std::uint32_t> no_gc_epoch_{0};
  std::optional<loopcore::node::FrameNamer> namer_;

  std::unique_ptr<loopcore::node::WalkedStack> stack_;
  loopcore::node::ServedRequest request_;
  /// Where each queue takes its next entry from, and where it puts a new one. Of this walk, and as last counted.
  struct Ends {
    std::uintptr_t taken = 0;
    std::uintptr_t added = 0;
  };
  std::array<Ends, 2> ticks_, microtasks_;
  loopcore::node::ValuePath tick_taken_{"^queue", ".tail", ".bottom"}, tick_added_{"^queue", ".head", ".top"};
};

}  // namespace loopscope
