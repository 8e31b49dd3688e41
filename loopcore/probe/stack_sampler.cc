#include "loopcore/probe/stack_sampler.h"

#include <fcntl.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "loopcore/probe/module_files.h"
#include "loopcore/probe/own_memory.h"
#include "loopcore/probe/running_stack.h"

namespace loopcore {
namespace {

using segment::MessageKind;
using segment::NativeStack;

void send_stack(std::shared_ptr<const NativeStack> stack, std::size_t size) {
  Outbox::defer([stack = std::move(stack), size](const Outbox& outbox) {
    send_modules(outbox, stack->pc,
                 {reinterpret_cast<const std::uint64_t*>(stack->bytes.data()), size / sizeof(std::uint64_t)});
    outbox.send(*stack, -1, stack->bytes.data() + size);
  });
}

}  // namespace

StackSampler::StackSampler(segment::Segment& segment) : segment_(segment) {
  segment_.progress.thread = static_cast<std::uint32_t>(gettid());
  open_system_call_file();  // Now, because it cannot be opened once the program has dropped its privileges.
}

void StackSampler::open_system_call_file() {
  thread_ = static_cast<pid_t>(segment_.progress.thread.load());
  const std::string path = "/proc/self/task/" + std::to_string(thread_) + "/syscall";
  system_call_file_.reset(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  report_check(segment_, segment::kNoProc, system_call_file_.get() < 0);
}

/// The file says "running", or: the call's number, its six arguments, the stack pointer and the pc. In a page fault the
/// number is -1 and there are no arguments.
std::optional<Sleep> StackSampler::read_sleep() {
  std::array<char, 256> text{};
  if (pread(system_call_file_.get(), text.data(), text.size() - 1, 0) <= 0) return std::nullopt;
  char* rest = nullptr;
  Sleep sleep{std::strtoll(text.data(), &rest, 10), 0, 0};
  if (rest == text.data()) return std::nullopt;
  sleep.first_argument = std::strtoull(rest, nullptr, 16);
  while (*rest == ' ') {
    const char* before = rest;
    sleep.stack_pointer = std::exchange(sleep.pc, std::strtoull(rest, &rest, 16));
    if (rest == before) return std::nullopt;
  }
  return sleep;
}

void StackSampler::sample(const Outbox& outbox, bool must_be_now) {
  if (thread_ != static_cast<pid_t>(segment_.progress.thread.load())) open_system_call_file();
  const auto header = sample_header(segment_, MessageKind::kSampleReply);
  if (!header) return;
  const std::optional<Sleep> sleep = read_sleep();
  const bool is_in_debugger = sleep && source_ != nullptr && source_->is_in_debugger(*sleep);
  outbox.send(segment::SampleReply{*header, sleep ? sleep->system_call : segment::SampleReply::kNone,
                                   is_in_debugger ? 1U : 0U,
                                   sleep && sleep->first_argument <= STDERR_FILENO ? sleep->first_argument : 0});

  if (is_in_debugger) return;
  if (source_ != nullptr && source_->ask()) {
    if (must_be_now) source_->sample_now(outbox);
  } else if (sleep) {
    sample_sleeper(*sleep);
  } else {
    running_stack::ask(thread_, segment_);
  }
}

void StackSampler::sample_sleeper(const Sleep& sleep) {
  const auto header = sample_header(segment_, MessageKind::kNativeStack);
  if (!header) return;
  const auto stack = std::make_shared<NativeStack>();
  stack->header = *header;
  stack->pc = sleep.pc;
  stack->registers[platform::kStackPointer] = sleep.stack_pointer;
  const std::size_t size = read_own_memory(sleep.stack_pointer, stack->bytes.data(), stack->bytes.size());
  report_check(segment_, segment::kUnreadableMemory, size == 0);
  const auto afterwards = sample_header(segment_, MessageKind::kNativeStack);
  if (read_sleep() == sleep && afterwards && afterwards->iteration_since == header->iteration_since) {
    send_stack(stack, size);
  }
}

bool StackSampler::collect(const Outbox& outbox) {
  if (const running_stack::Copy* copy = running_stack::collect(segment_))
    send_stack(std::make_shared<NativeStack>(copy->stack), copy->size);
  const bool host_is_pending = source_ != nullptr && source_->collect(outbox);
  return host_is_pending || running_stack::is_pending(segment_);
}

void StackSampler::cancel() {
  running_stack::cancel(segment_);
  source_ = nullptr;
}

}  // namespace loopcore
