#include "agent/symbols/native_symbols.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/symbols/unwinder.h"

namespace loopscope {
namespace {

/// The kernel gives every process the same one, and it has no file.
PassedFile own_vdso() {
  static const PassedFile copy = [] {
    const auto* header =
        reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));  // NOLINT(performance-no-int-to-ptr)
    PassedFile file = passed_file(memfd_create("vdso", MFD_CLOEXEC));
    if (header != nullptr) (void)!write(*file, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
    return file;
  }();
  return copy;
}

}  // namespace

void NativeSymbols::add(const ModuleFile& mapped) {
  // A library was unloaded, and this one took its place.
  std::erase_if(modules_, [&](const auto& old) { return old.second.start < mapped.end && mapped.start < old.first; });
  if (modules_.size() >= kMostModules || mapped.start >= mapped.end) return;

  Module& module =
      modules_[mapped.end] = {mapped.start, mapped.path, mapped.is_program, mapped.start - mapped.file_offset};
  const auto kind =
      is_foreign_module(mapped.path, mapped.is_program) ? FileCache::Kind::kForeignCode : FileCache::Kind::kOwnCode;
  const auto file = files_.add(mapped.path == "[vdso]" ? own_vdso() : mapped.file, kind, user_);
  if (const auto bias = file ? file->outline.bias_of(mapped) : std::nullopt) {
    module.bias = *bias;
    module.file = file;
  }
}

const NativeSymbols::Module* NativeSymbols::module_at(std::uint64_t address) const {
  const auto found = modules_.upper_bound(address);
  return found != modules_.end() && found->second.start <= address ? &found->second : nullptr;
}

Stack NativeSymbols::resolve(const NativeSample& sample) {
  const auto code_of = [this, at = loopcore::now()](const Module& module) {
    return module.file ? files_.code_of(*module.file, at) : nullptr;
  };
  const auto code_at = [&](std::uint64_t address) {
    const Module* module = module_at(address);
    return module != nullptr ? CodeAt{true, code_of(*module), module->bias, module->is_program,
                                      module->path.find("-musl") != std::string::npos}
                             : CodeAt{};
  };

  Stack stack;
  static const std::vector<ElfFile::Place> unknown(1);
  for (const std::uint64_t address : unwind(sample, code_at)) {
    const Module& module = *module_at(address);
    ElfFile* code = code_of(module);
    for (const ElfFile::Place& place : code != nullptr ? code->places_at(address - module.bias) : unknown) {
      const Function function{
          place.function,   place.file, place.definition, module.path, module.file ? module.file->outline.build_id : "",
          module.is_program};
      stack.push_back({std::make_shared<const Function>(function), place.line, address - module.bias});
    }
  }
  return stack;
}

}  // namespace loopscope
