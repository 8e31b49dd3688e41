#include "agent/outside/isolate.h"

namespace loopscope {
namespace {

using namespace loopcore::node;
using loopcore::Extent;
using loopcore::Mapping;
using loopcore::read_at;
using loopcore::read_words;
using loopcore::segment::NativeStack;
namespace platform = loopcore::platform;
namespace v8 = loopcore::v8;

/// The roots and the thread's fields are within these words of an isolate.
constexpr std::size_t kEarlyWords = 4096;
constexpr std::size_t kAllWords = 16384;

/// A stretch of V8's ThreadLocalTop.
struct ThreadFields {
  std::uintptr_t simulator;
  std::uintptr_t outermost_entry;  ///< The frame through which JavaScript was first entered, or zero.
  std::uintptr_t callback_scope;
  std::uint16_t state;
};

/// Each entry into JavaScript puts a handler just below its frame, which links to that of the entry before.
bool is_handler(std::uintptr_t word, Extent below_entry) {
  constexpr std::uintptr_t kLargestEntryFrame = 256;
  while (below_entry.holds(word)) {
    const auto next = read_at<std::uintptr_t>(word);
    if (next <= word) return next == 0 && below_entry.end - word <= kLargestEntryFrame;
    word = next;
  }
  return false;
}

}  // namespace

/// It begins with its stack guard, which points back at it and then has the limit of the stack.
bool Isolate::is_at(std::uintptr_t address, Extent stack) {
  const auto words = read_at<std::array<std::uintptr_t, 4>>(address);
  return std::ranges::adjacent_find(words, [&](std::uintptr_t first, std::uintptr_t second) {
           return first == address && stack.holds(second);
         }) != words.end();
}

Isolate::Isolate(const OutsideProcess& process, const Modules& modules, std::uintptr_t address, Extent stack)
    : process_(process), address_(address), thread_stack_(stack) {
  find_builtins(modules, read_words(address, kAllWords));
}

/// The isolate has a table of their entries, which are close together as the addresses in no other long table are.
void Isolate::find_builtins(const Modules& modules, std::span<const std::uintptr_t> words) {
  constexpr std::uintptr_t kLargestCode = 4U << 20U;
  constexpr std::ptrdiff_t kFewest = 1000;
  constexpr std::uintptr_t kLastOnesSize = 4096;
  for (auto first = words.begin(), last = first; first != words.end(); first = last) {
    last = std::find_if(first, words.end(),
                        [&](std::uintptr_t it) { return it + kLargestCode - *first > 2 * kLargestCode; });
    const Mapping* code = last - first >= kFewest ? modules.mapping_at(*first) : nullptr;
    if (code == nullptr || !code->is_executable) continue;
    const auto [lowest, highest] = std::ranges::minmax(std::span(first, last));
    const std::uintptr_t size = highest + kLastOnesSize - lowest;
    code_.builtins[0] = {lowest, lowest + size};
    // That may be a second mapping of a part of the program's file, and V8 runs both.
    const std::uint64_t offset = lowest - code->start + code->file_offset;
    for (const Mapping& other : modules.mappings()) {
      const std::uintptr_t start = other.start + offset - other.file_offset;
      if (&other != code && other.is_module_code() && other.path == code->path && other.holds(start) &&
          other.end - other.start > kLargestCode)
        code_.builtins[1] = {start, start + size};
    }
    return;
  }
}

/// They can be told only while JavaScript is on the stack. The field for the innermost handler tells the order of V8 10
/// and 11 from the later one. Its neighbour holds what a register last held, so both may seem to, and then it is open.
void Isolate::find_thread_fields() {
  constexpr Tagged kEntryFrame = 2;
  struct WordsBeforeEntry {
    std::size_t handler;
    std::size_t exit_frame;
  };
  constexpr WordsBeforeEntry kEarlier{3, 4};
  constexpr WordsBeforeEntry kLater{2, 19};
  const std::vector<std::uintptr_t> words = read_words(address_, kEarlyWords);
  for (std::size_t entry = kLater.exit_frame; entry < words.size(); ++entry) {
    if (!thread_stack_.holds(words[entry]) || words[entry - 1] != 0 ||
        FrameSlots::at(words[entry]).context_or_marker != kEntryFrame)
      continue;
    const auto fits = [&](WordsBeforeEntry order) {
      return is_handler(words[entry - order.handler], {thread_stack_.start, words[entry]});
    };
    if (fits(kEarlier) == fits(kLater)) continue;
    thread_fields_ = address_ + (entry - 1) * kWord;
    exit_frame_field_ = address_ + (entry - (fits(kEarlier) ? kEarlier : kLater).exit_frame) * kWord;
  }
}

Isolate::Activity Isolate::activity() {
  constexpr std::uint16_t kGc = 1;
  constexpr std::uint16_t kAtomicsWait = 7;
  if (thread_fields_ == 0) find_thread_fields();
  const auto fields = read_at<ThreadFields>(thread_fields_);
  return activity_ = fields.state == kGc            ? Activity::kCollecting
                     : fields.state == kAtomicsWait ? Activity::kInAtomicsWait
                     : fields.outermost_entry != 0  ? Activity::kScript
                                                    : Activity::kNoScript;
}

/// The native frames that have called a script stay as they are until it returns, and they say whose callback it is.
void Isolate::note_callback() {
  callers_ = read_at<decltype(callers_)>(read_at<ThreadFields>(thread_fields_).outermost_entry);
}

bool Isolate::has_moved_on() {
  const auto earlier = callers_;
  note_callback();
  return callers_ != earlier || activity_ == Activity::kNoScript;
}

void Isolate::find_new_code() {
  code_.compiled.clear();
  for (const Mapping& mapping : process_.mappings()) {
    if (mapping.is_executable && !mapping.is_module_code()) code_.compiled.push_back(mapping);
  }
}

/// From the first frame that holds a function with a script.
void Isolate::learn_heap(const NativeStack& thread) {
  const auto exit_frame = read_at<std::uintptr_t>(exit_frame_field_);
  std::uintptr_t pointer = exit_frame != 0 ? exit_frame : thread.registers[platform::kFramePointer];
  for (int step = 0; step < 64 && !heap_ && thread_stack_.holds(pointer); ++step) {
    const FrameSlots slots = FrameSlots::at(pointer);
    // In a frame of C++ or of a built-in, that slot may hold anything.
    if (is_object(slots.context_or_marker)) heap_ = HeapReader::of(slots.function, exit_frame_field_);
    pointer = slots.caller;
  }
}

/// One of the isolate's roots is the microtask that is running.
void Isolate::learn_promises() {
  constexpr std::size_t kRoots = 2048;
  constexpr int kMostTries = 8;
  if (known_.promises || ++tries_of_promises_ > kMostTries) return;
  const CachedFields cached;
  const std::vector<std::uintptr_t> words = read_words(address_, kRoots);
  for (std::size_t index = 0; index < words.size() && !known_.promises; ++index) {
    const int type = type_in(map_of(words[index]));
    if (type == v8::kFulfillTaskType || type == v8::kRejectTaskType)
      known_.promises = PromiseChains::of_running(address_ + index * kWord);
  }
}

bool Isolate::walk(const NativeStack& thread) {
  stack_ = std::make_unique<WalkedStack>();
  request_ = {};
  ticks_[0] = microtasks_[0] = {};
  activity();
  if (read_at<ThreadFields>(thread_fields_).outermost_entry == 0) return false;
  has_run_scripts_ = true;
  if (!heap_) learn_heap(thread);
  if (!heap_) return false;
  stack_->walk(thread, *heap_, code_);
  // A collection moves what a search goes by.
  if (stack_->count == 0 || activity_ == Activity::kCollecting || !HeapView::is_possible()) return stack_->count > 0;

  learn_promises();
  known_.keys.forget();
  std::make_unique<RequestSearch>(*heap_, known_, false)->run(*stack_, request_);
  read_ticks();
  const auto queue = read_at<PromiseChains::Queue>(known_.promises ? known_.promises->queue : 0);
  if (queue.capacity != 0) microtasks_[0] = {queue.start + 1, (queue.start + queue.size) % queue.capacity + 1};
  return true;
}

/// The function that runs them is among the outermost, and has captured their queue.
void Isolate::read_ticks() {
  constexpr std::size_t kOutermost = 4;
  const auto view = std::make_unique<HeapView>(heap_.value(), known_.keys, false);
  for (std::size_t index = stack_->depth - std::min(stack_->depth, kOutermost); index < stack_->depth; ++index) {
    const Tagged function = view->word_at(stack_->pointers[index] - 2 * kWord);
    const Ends ends{tick_taken_.from(function, *view), tick_added_.from(function, *view)};
    if (ends.taken != 0 && ends.added != 0) ticks_[0] = ends;
  }
}

void Isolate::count_refills(Reading& reading) {
  // The queues could not be read, which does not mean that they stood still.
  if (activity_ == Activity::kCollecting) return;
  const auto was_refilled = [](const std::array<Ends, 2>& ends) {
    return ends[0].taken != 0 && ends[1].taken != 0 && ends[0].taken != ends[1].taken && ends[0].added != ends[1].added;
  };
  reading.queues_read_at = reading.at;
  reading.ticks_run += was_refilled(ticks_) ? 1 : 0;
  reading.microtasks_run += was_refilled(microtasks_) ? 1 : 0;
  ticks_[1] = ticks_[0];
  microtasks_[1] = microtasks_[0];
}

std::size_t Isolate::name(loopcore::segment::ScriptStack& named) {
  if (!namer_) {
    const auto positions = CodePositions::fitting(heap_.value(), std::span(stack_->frames).first(stack_->count));
    if (!positions) return 0;
    namer_.emplace(heap_.value(), code_, *positions, source_maps_, no_gc_epoch_);
  }
  // Nothing here hears of a full GC, which may have moved any function since the last time.
  namer_->forget();
  const auto frames = namer_->name(*stack_);
  const std::size_t count = std::min(frames.size(), named.frames.size());
  std::copy_n(frames.begin(), count, named.frames.begin());
  named.request = request_.text([&](Tagged shared) { return frames.empty() || namer_->was_inlined(shared); });
  return count;
}

}  // namespace loopscope
