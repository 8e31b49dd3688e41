#include "agent/outside/thread.h"

namespace loopscope {

using loopcore::now;
using loopcore::Sleep;
using loopcore::segment::NativeStack;
namespace platform = loopcore::platform;

OutsideThread::OutsideThread(const OutsideProcess& process, const ProcessFiles& files, pid_t id)
    : files_(files), id_(id), system_call_file_(process.open("task/" + std::to_string(id) + "/syscall")) {}

bool OutsideThread::look(Instant at) {
  const auto present = files_.read_thread(static_cast<std::uint64_t>(id_), at);
  if (!present) return false;
  sleep_ = Sleep::read(system_call_file_.get());
  if (sleep_ || reading_.state != 'R' || reading_.sleeps != present->sleeps) on_cpu_when_woken_ = present->on_cpu;
  reading_ = *present;
  reading_.at -= held_for_;
  return true;
}

bool OutsideThread::hold(const VisitThread& visit, Instant deadline) {
  if (!may_be_held()) return false;
  if (!sleep_) {
    if (Sleep::read(system_call_file_.get())) return false;
    const Stop stop = stop_thread(id_, visit, deadline);
    was_refused_ |= stop.was_refused;
    held_for_ += stop.length;
    return stop.has_visited;
  }
  const auto thread = std::make_unique<NativeStack>();
  thread->pc = sleep_->pc;
  thread->registers[platform::kStackPointer] = sleep_->stack_pointer;
  visit(*thread);
  const auto afterwards = files_.read_thread(static_cast<std::uint64_t>(id_), now());
  return afterwards && afterwards->sleeps == reading_.sleeps && Sleep::read(system_call_file_.get()) == sleep_;
}

}  // namespace loopscope
