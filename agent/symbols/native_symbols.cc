#include "agent/symbols/native_symbols.h"

#include <gelf.h>
#include <sys/stat.h>

#include <cstring>

namespace loopscope {
namespace {

using loopcore::segment::ModuleFile;
using loopcore::segment::NativeStack;

constexpr pid_t kTheThread = 1;
#if defined(__x86_64__)
constexpr int kFramePointer = 6;
constexpr unsigned kRegisters = 16;
#else
constexpr int kFramePointer = 29;
constexpr unsigned kRegisters = 32;
#endif

/// Separate debug files come from this machine alone. libdw's standard search would also ask debuginfod servers.
int find_debug_file(Dwfl_Module* module, void** user, const char* name, Dwarf_Addr base, const char* file,
                    const char* link, GElf_Word crc, char** found) {
  return NativeModule::is_foreign(name)
             ? -1
             : dwfl_build_id_find_debuginfo(module, user, name, base, file, link, crc, found);
}

/// Left to itself libdw would map the file, and die of SIGBUS if that were overwritten or cut short. This reads it.
int open_module(Dwfl_Module* /*module*/, void** user, const char* /*name*/, Dwarf_Addr /*base*/, char** /*file*/,
                Elf** elf) {
  const int descriptor = *user != nullptr ? static_cast<Descriptor*>(std::exchange(*user, nullptr))->release() : -1;
  *elf = elf_begin(descriptor, ELF_C_READ, nullptr);
  return descriptor;
}

const Dwfl_Callbacks kFileCallbacks{.find_elf = &open_module, .find_debuginfo = &find_debug_file};

struct Placement {
  std::uint64_t bias;  ///< What was added to the file's addresses.
  std::uint64_t start;
};

/// From where its code was mapped.
std::optional<Placement> placement_of(int descriptor, const ModuleFile& mapping) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(descriptor, ELF_C_READ, nullptr), &elf_end);
  std::optional<std::uint64_t> lowest;
  GElf_Phdr header{};
  for (int i = 0; gelf_getphdr(elf.get(), i, &header) != nullptr; ++i) {
    if (header.p_type != PT_LOAD) continue;
    if (!lowest) lowest = header.p_vaddr & -header.p_align;
    const bool is_mapped = header.p_offset < mapping.file_offset + (mapping.end - mapping.start) &&
                           mapping.file_offset < header.p_offset + header.p_filesz;
    const std::uint64_t bias = mapping.start - mapping.file_offset + header.p_offset - header.p_vaddr;
    if ((header.p_flags & PF_X) != 0 && is_mapped) return Placement{bias, bias + *lowest};
  }
  return std::nullopt;
}

}  // namespace

NativeSymbols::NativeSymbols() : session_(dwfl_begin(&kFileCallbacks), &dwfl_end) {}

void NativeSymbols::add_module(ProbeMessage message) {
  const auto untrusted = message.as<ModuleFile>();
  if (modules_.size() >= kMostModules || untrusted->start >= untrusted->end) return;
  // A library was unloaded and another took its place. libdw cannot forget one, so the newcomer goes without symbols.
  const bool replaces = std::erase_if(modules_, [&](const auto& old) {
                          return old.second.start < untrusted->end && untrusted->start < old.first;
                        }) > 0;

  const std::string path = valid_utf8(untrusted->path.view());
  const auto placement = replaces ? std::nullopt : placement_of(message.descriptor.get(), *untrusted);
  Dwfl_Module* module = nullptr;
  if (placement && placement->start <= untrusted->start) {
    dwfl_report_begin_add(session_.get());
    module = dwfl_report_module(session_.get(), path.c_str(), placement->start, untrusted->end);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }
  if (void** user = nullptr; module != nullptr) {
    dwfl_module_info(module, &user, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *user = &message.descriptor;
    Dwarf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    *user = nullptr;
  }
  const std::uint64_t base = placement ? placement->bias : untrusted->start - untrusted->file_offset;
  modules_.emplace(untrusted->end, Mapped{untrusted->start, {module, path, untrusted->is_program != 0, base}});
}

NativeModule* NativeSymbols::module_at(std::uint64_t address) {
  const auto found = modules_.upper_bound(address);
  return found != modules_.end() && found->second.start <= address ? &found->second.module : nullptr;
}

std::optional<std::uint64_t> NativeSymbols::Unwinding::word_at(std::uint64_t address) const {
  const std::uint64_t offset = address - untrusted->registers[NativeStack::kStackPointer];
  std::uint64_t word = 0;
  if (offset >= size || size - offset < sizeof word) return std::nullopt;
  std::memcpy(&word, &untrusted->bytes[offset], sizeof word);
  return word;
}

StackSample NativeSymbols::resolve(const ProbeMessage& message) {
  const auto untrusted = message.as<NativeStack>();
  unwinding_ = {untrusted.get(), message.bytes.size() - std::min(message.bytes.size(), offsetof(NativeStack, bytes))};
  unwind();
  if (untrusted->has_all_registers == 0) {
    unwinding_.guessed_frame_pointer = find_frame_pointer();
    if (unwinding_.guessed_frame_pointer) unwind();
  }

  StackSample sample{bounded(untrusted->header.at)};
  for (const std::uint64_t address : unwinding_.addresses) {
    NativeModule* module = module_at(address);
    if (module == nullptr) break;  // Generated code, or the unwinding has gone astray.
    for (const v1::Frame& frame : module->frames_at(address)) *sample.stack.add_frames() = frame;
  }
  return sample;
}

void NativeSymbols::unwind() {
  static const Dwfl_Thread_Callbacks callbacks{
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread = [](Dwfl*, pid_t, void* unwinding,
                       void** for_thread) { return (*for_thread = unwinding) != nullptr; },
      .memory_read =
          [](Dwfl*, Dwarf_Addr address, Dwarf_Word* result, void* unwinding) {
            const auto word = static_cast<Unwinding*>(unwinding)->word_at(address);
            *result = word.value_or(0);
            return word.has_value();
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* argument) {
            const Unwinding& unwinding = *static_cast<Unwinding*>(argument);
            const auto& registers = unwinding.untrusted->registers;
            dwfl_thread_state_register_pc(thread, unwinding.untrusted->pc);
            if (unwinding.untrusted->has_all_registers != 0)
              return dwfl_thread_state_registers(thread, 0, kRegisters, registers.data());
            if (unwinding.guessed_frame_pointer)
              dwfl_thread_state_registers(thread, kFramePointer, 1, &*unwinding.guessed_frame_pointer);
            return dwfl_thread_state_registers(thread, NativeStack::kStackPointer, 1,
                                               &registers[NativeStack::kStackPointer]);
          },
  };
  if (!is_attached_) is_attached_ = dwfl_attach_state(session_.get(), nullptr, kTheThread, &callbacks, &unwinding_);

  unwinding_.addresses.clear();
  const auto on_frame = [](Dwfl_Frame* frame, void* argument) -> int {
    Unwinding& unwinding = *static_cast<Unwinding*>(argument);
    Dwarf_Addr pc = 0;
    if (!dwfl_frame_pc(frame, &pc, nullptr)) return DWARF_CB_ABORT;
    // A return address belongs to the instruction after the call, which may be on another line or in another function.
    unwinding.addresses.push_back(unwinding.addresses.empty() ? pc : pc - 1);
    dwfl_frame_reg(frame, NativeStack::kStackPointer, &unwinding.last_stack_pointer);
    return unwinding.addresses.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  if (is_attached_) dwfl_getthread_frames(session_.get(), kTheThread, on_frame, &unwinding_);
  if (unwinding_.addresses.empty()) unwinding_.addresses.push_back(unwinding_.untrusted->pc);
}

/// The kernel does not tell a sleeping thread's frame pointer, so unwinding stops at the first function that uses one.
/// That function saved its caller's just below its own return address, which follows a call of that function.
std::optional<std::uint64_t> NativeSymbols::find_frame_pointer() {
#if defined(__x86_64__)
  NativeModule* stuck_in = module_at(unwinding_.addresses.back());
  const std::uint64_t function = stuck_in != nullptr ? stuck_in->function_start(unwinding_.addresses.back()) : 0;
  if (function == 0 || unwinding_.last_stack_pointer == 0) return std::nullopt;

  std::optional<std::uint64_t> after_indirect_call;
  for (std::uint64_t slot = unwinding_.last_stack_pointer; const auto returns_to = unwinding_.word_at(slot + 8);
       slot += 8) {
    NativeModule* caller = slot % 16 == 0 ? module_at(*returns_to) : nullptr;
    const std::string_view call = caller != nullptr ? caller->code_at(*returns_to - 6, 6) : "";
    if (call.size() != 6) continue;
    std::int32_t distance = 0;
    std::memcpy(&distance, &call[2], sizeof distance);
    if (call[1] == '\xe8' && *returns_to + static_cast<std::uint64_t>(distance) == function) return slot;
    const bool is_indirect = call[1] != '\xe8' && (call[4] == '\xff' || call[3] == '\xff' || call[0] == '\xff');
    if (is_indirect && !after_indirect_call) after_indirect_call = slot;
  }
  return after_indirect_call;
#else
  return std::nullopt;
#endif
}

}  // namespace loopscope
