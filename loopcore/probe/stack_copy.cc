#include "loopcore/probe/stack_copy.h"

#include <algorithm>
#include <cstring>

#include "loopcore/probe/loaded_modules.h"
#include "loopcore/probe/module_files.h"
#include "loopcore/proc/memory.h"

namespace loopcore {
namespace {

/// How many of the words lead to the outermost frame of an addon. The host's own native code says nothing that the
/// name of the call does not, and its symbols are slow to load.
std::size_t words_to_addon(std::uint64_t pc, std::span<const std::uint64_t> words) {
  constexpr std::size_t kWordsOfGlue = 128;
  const auto is_in_addon = [addons = loaded_addons()](std::uint64_t address) {
    return std::ranges::any_of(addons, [address](const Extent& addon) { return addon.holds(address); });
  };
  for (std::size_t count = words.size(); count > 0 && words.size() - count < kWordsOfGlue; --count) {
    if (is_in_addon(words[count - 1])) return count;
  }
  return is_in_addon(pc) ? words.size() : 0;
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
StackCopy::StackCopy(pid_t thread, std::unique_ptr<HostFrames> frames, const RequestSource* source)
    : cpu_clock(platform::cpu_clock(thread)), host(std::move(frames)), requests(source) {
  std::memset(static_cast<void*>(&native), 0, offsetof(segment::NativeStack, bytes));
}

void StackCopy::take() {
  const std::uintptr_t top = native.registers[platform::kStackPointer];
  if (timespec used{}; clock_gettime(cpu_clock, &used) == 0)
    native.header.on_cpu = std::chrono::seconds{used.tv_sec} + Nanos{used.tv_nsec};
  has_host_frames = host && host->read(native);
  if (requests != nullptr) requests->read(native.request);
  std::size_t wanted = native.bytes.size();
  if (has_host_frames) wanted = host->native_until() - top <= wanted ? host->native_until() - top : 0;
  size = top != 0 && wanted > 0 ? read_memory(top, native.bytes.data(), wanted) : 0;
}

void StackCopy::send(const Outbox& outbox) {
  std::span words(reinterpret_cast<const std::uint64_t*>(native.bytes.data()), size / sizeof(std::uint64_t));
  if (has_host_frames && !words.empty()) words = words.first(words_to_addon(native.pc, words));
  native.header.kind = has_host_frames ? segment::MessageKind::kNativePart : segment::MessageKind::kNativeStack;
  if (!words.empty()) {
    send_modules(outbox, native.pc, words);
    outbox.send(native, -1, words.data() + words.size());
  }
  if (has_host_frames) host->send(outbox, native.header);
}

}  // namespace loopcore
