#pragma once

// All that differs between processors, and between C libraries.

#include <elf.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace loopcore::platform {

/// The general ones, by their DWARF numbers.
using Registers = std::array<std::uint64_t, 32>;

#if defined(__x86_64__)

inline constexpr bool kIsX86 = true;
inline constexpr std::size_t kFramePointer = 6;
inline constexpr std::size_t kStackPointer = 7;
inline constexpr std::size_t kProgramCounter = 16;
// Where V8's interpreter keeps its place.
inline constexpr std::size_t kV8Bytecode = 12;
inline constexpr std::size_t kV8BytecodeOffset = 9;

/// Zero where a call leaves its return address on the stack.
constexpr std::uint64_t link_register(const Registers& /*registers*/) { return 0; }

constexpr bool is_import(std::uint64_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }

/// Returns the program counter.
inline std::uint64_t read_registers(const mcontext_t& machine, Registers& registers) {
  constexpr std::array<int, 16> kInOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                         REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  std::ranges::transform(kInOrder, registers.begin(),
                         [&](int at) { return static_cast<std::uint64_t>(machine.gregs[at]); });
  return static_cast<std::uint64_t>(machine.gregs[REG_RIP]);
}

inline std::uint64_t read_registers(const user_regs_struct& it, Registers& registers) {
  registers = {it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp,
               it.r8,  it.r9,  it.r10, it.r11, it.r12, it.r13, it.r14, it.r15};
  return it.rip;
}

/// The kernel begins most waits again after a tracer's stop, but fails a few, such as epoll_wait. This has it begin
/// those again too, unless a signal's handler runs. False if there was nothing to change.
inline bool undo_interruption(user_regs_struct& it) {
  constexpr std::int64_t kRestartUnlessHandled = -514;
  if (static_cast<std::int64_t>(it.orig_rax) < 0 || static_cast<std::int64_t>(it.rax) != -EINTR ||
      it.orig_rax == SYS_close)
    return false;
  it.rax = static_cast<std::uint64_t>(kRestartUnlessHandled);
  return true;
}

/// Those that it takes to unwind the caller's stack. Returns the program counter.
[[gnu::always_inline]] inline std::uint64_t read_own_registers(Registers& registers) {
  std::uint64_t pc = 0;
  asm volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); lea 0(%%rip), %0"
               : "=r"(pc)
               : "r"(registers.data())
               : "memory");
  return pc;
}

#elif defined(__aarch64__)

inline constexpr bool kIsX86 = false;
inline constexpr std::size_t kFramePointer = 29;
inline constexpr std::size_t kStackPointer = 31;
inline constexpr std::size_t kProgramCounter = 32;
inline constexpr std::size_t kV8Bytecode = 20;
inline constexpr std::size_t kV8BytecodeOffset = 19;

constexpr std::uint64_t link_register(const Registers& registers) { return registers[30]; }

constexpr bool is_import(std::uint64_t type) { return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT; }

/// From a signal's mcontext_t, or a tracer's user_regs_struct.
inline std::uint64_t read_registers(const auto& machine, Registers& registers) {
  std::ranges::copy(machine.regs, registers.begin());
  registers[kStackPointer] = machine.sp;
  return machine.pc;
}

/// Here the call's result has overwritten its first argument.
inline bool undo_interruption(user_regs_struct& /*registers*/) { return false; }

[[gnu::always_inline]] inline std::uint64_t read_own_registers(Registers& registers) {
  std::uint64_t pc = 0;
  asm volatile("stp x29, x30, [%1, #232]; mov %0, sp; str %0, [%1, #248]; adr %0, ."
               : "=&r"(pc)
               : "r"(registers.data())
               : "memory");
  return pc;
}

#else
#error "loopcore supports x86-64 and AArch64"
#endif

#ifdef __GLIBC__
inline constexpr bool kIsMusl = false;
/// It has no public name for this field.
inline void set_thread(sigevent& event, pid_t thread) { event._sigev_un._tid = thread; }
#else
inline constexpr bool kIsMusl = true;
inline void set_thread(sigevent& event, pid_t thread) { event.sigev_notify_thread_id = thread; }
#endif

/// glibc has gettid only since 2.30.
inline pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

/// The kernel's name for a thread's CPU clock. pthread_getcpuclockid would need the thread to be still alive.
constexpr clockid_t cpu_clock(pid_t thread, bool is_exact = true) {
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | (is_exact ? 6U : 4U));
}

constexpr bool is_epoll_wait(std::int64_t call) {
  constexpr std::int64_t kWithNanoseconds = 441;
  constexpr std::int64_t kWithNoMask = 232;
  return call == SYS_epoll_pwait || call == kWithNanoseconds || (kIsX86 && call == kWithNoMask);
}

/// The headers of the oldest kernel that is built for lack it. The number is the same on every processor.
inline constexpr long kOpenPidfd = 434;

}  // namespace loopcore::platform
