#include "loopcore/runtime/meter.h"

#include "loopcore/probe/attach_error.h"

namespace loopcore::detail {

Meter::Meter(uv_loop_t& loop, const LoopOptions& options) {
  if (!options.probe) return;
  try {
    probe_.emplace(
        linked_libuv(), loop,
        ProbeOptions{.process = {options.service_name, options.service_version, "loopcore", LOOPSCOPE_VERSION},
                     .host_reports_callbacks = true,
                     .host_abilities = segment::kTimerLateness | segment::kQueueWaits,
                     .requests = &strands_,
                     .job_namer = &job_namer_});
  } catch (const AttachError& error) {
    say_once_not_watched(error);
    return;
  }
  if (probe_->sees_phases()) probe_->recorder().set_namer(this);
  for (const Queue queue : {Queue::kTimers, Queue::kImmediates, Queue::kNextTick, Queue::kMicrotasks})
    set_depth(queue, 0);
}

bool Meter::name_running_callback(segment::Name& name) {
  if (name_.where.line() == 0) return false;
  if (name_.label != nullptr) name.function.assign(name_.label);
  name.file.assign_tail(name_.where.file_name());
  name.line = name_.where.line();
  return true;
}

}  // namespace loopcore::detail
