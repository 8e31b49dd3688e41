#include "agent/outside/examination.h"

#include <fmt/format.h>

#include <deque>
#include <random>

#include "agent/outside/outside_loop.h"
#include "agent/outside/permission.h"
#include "agent/profile/stack_table.h"
#include "agent/symbols/symbolizer.h"

namespace loopscope {
namespace {

using loopcore::now;
using loopcore::read_at;

/// Node's metadata begins with the versions of Node, V8 and libuv, each a std::string.
std::string node_version(const Modules& modules, std::size_t index) {
  const std::uintptr_t strings = modules.symbol("_ZN4node11per_process8metadataE").start;
  const auto text = read_at<std::array<char, 16>>(read_at<std::uintptr_t>(strings + index * sizeof(std::string)));
  return {text.begin(), std::ranges::find_if(text, [](char it) { return it != '.' && (it < '0' || it > '9'); })};
}

ProcessInfo describe(const OutsideProcess& process, const Modules& modules) {
  ProcessInfo info = process.info();
  loopcore::v8::read_layout([&](const char* name) { return modules.symbol(name).start; });
  info.runtime = loopcore::v8::version_text != 0 ? "node" : "libuv";
  if (info.runtime == "node")
    std::tie(info.runtime_version, info.libuv_version) = std::pair(node_version(modules, 0), node_version(modules, 2));
  return info;
}

std::string why_no_loop(const OutsideProcess& process, const FoundLoops& found) {
  if (found.refused.empty()) {
    return fmt::format("found no Node.js or libuv loop in process {}; `loopscope diagnose` lists the candidates",
                       process.pid());
  }
  const std::string tracer = OutsideProcess(found.refused.front()).status("TracerPid");
  return fmt::format(
      "cannot stop the running thread {} to read its stack: {}", found.refused.front(),
      tracer != "0" ? "process " + tracer + " is tracing it. Detach that first."
                    : "ptrace is denied. Allow it in the seccomp filter, as Docker's `--cap-add SYS_PTRACE` does.");
}

}  // namespace

void examine(const OutsideProcess& process, Nanos length, Nanos stall_threshold, const std::function<bool()>& is_wanted,
             const std::function<void(Event)>& publish) {
  require_access(process);
  ProcessFiles files;
  files.trust_tasks(passed_file(process.open("task").release()));
  Modules modules(process);
  const ProcessInfo info = describe(process, modules);
  const FoundLoops found = find_loops(process, files, modules, info.runtime == "node");
  if (found.loops.empty() || !found.refused.empty()) throw std::runtime_error(why_no_loop(process, found));

  std::mutex mutex;
  std::vector<Sample> resolved;
  Symbolizer symbolizer([&](ConnectionId /*only*/, Sample sample) {
    const std::lock_guard lock(mutex);
    resolved.push_back(std::move(sample));
  });
  const Instant start = now();
  const OutsideLoop::Surroundings around{
      process, files, modules, {stall_threshold, stall_threshold / 10}, start + length + 200ms, [&](SymbolWork work) {
        symbolizer.take(0, info.uid, std::move(work));
      }};
  std::deque<OutsideLoop> loops;
  for (const FoundLoop& loop : found.loops) {
    const auto number = static_cast<std::uint32_t>(loops.size());
    loops.emplace_back(std::make_shared<const LoopIdentity>(LoopIdentity{info, {0, number}, number, kIsOutside, now()}),
                       loop, around);
  }
  StackTable stacks;
  const auto hand_over = [&] {
    const std::lock_guard lock(mutex);
    for (Sample& sample : std::exchange(resolved, {})) {
      if (sample.stack) sample.stack = stacks.intern(*sample.stack);
      loops.at(sample.time.loop_number).add(sample);
    }
  };

  // The pauses vary, so that they fall into step with no timer of the program's.
  std::minstd_rand random;
  std::uniform_int_distribution<Nanos::rep> pause(Nanos{1ms}.count(), Nanos{3ms}.count());
  while (std::ranges::count_if(loops, &OutsideLoop::look) > 0 && now() < start + length) {
    release_late_threads();
    if (!is_wanted()) return;
    hand_over();
    std::this_thread::sleep_for(Nanos{pause(random)});
  }
  for (const Instant limit = now() + 10s; !symbolizer.wait_until_idle(2ms) && now() < limit;) release_late_threads();
  release_late_threads();
  hand_over();
  for (OutsideLoop& loop : loops) loop.conclude(publish);
}

}  // namespace loopscope
