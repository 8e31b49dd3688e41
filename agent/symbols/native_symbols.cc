#include "agent/symbols/native_symbols.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <filesystem>

#include "agent/symbols/unwinder.h"

namespace loopscope {
namespace {

using loopcore::segment::ModuleFile;
using loopcore::segment::NativeStack;

/// Installed by the system, or a part of Node or loopscope.
bool is_foreign(const std::string& path, bool is_program) {
  const std::string file = std::filesystem::path(path).filename();
  if (is_program) return file == "node" || file == "nodejs";
  return path.starts_with("/lib") || path.starts_with("/usr/lib") || path.starts_with('[') ||
         file == "loopscope.node" ||
         std::ranges::any_of(
             std::array{"libloopscope", "libloopcore", "libuv.", "libnode.", "libc.", "libstdc++.", "libgcc_s."},
             [&](const char* prefix) { return file.starts_with(prefix); });
}

/// Library code that was compiled into the program.
bool is_library_code(const ElfFile::Place& place) {
  const std::string_view file = place.file;
  if (file.starts_with("/usr/include/") || file.starts_with("/usr/lib/") ||
      file.find("/include/c++/") != std::string_view::npos ||
      file.find("include/loopcore/") != std::string_view::npos) {
    return true;
  }
  // A template's name begins with its return type.
  std::string_view name = place.function;
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);
  return std::ranges::any_of(std::array{"std::", "loopcore::", "__gnu_cxx::", "uv_", "_start", "node::", "v8::"},
                             [name](const char* prefix) { return name.starts_with(prefix); });
}

/// The kernel gives every process the same one, and it has no file.
PassedFile own_vdso() {
  static const PassedFile copy = [] {
    const auto* header =
        reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));  // NOLINT(performance-no-int-to-ptr)
    PassedFile file = passed_file(memfd_create("vdso", MFD_CLOEXEC));
    if (header != nullptr) (void)!write(file->get(), header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
    return file;
  }();
  return copy;
}

}  // namespace

void NativeSymbols::add_module(const ProbeMessage& message) {
  const auto untrusted = message.as<ModuleFile>();
  // A library was unloaded, and this one took its place.
  std::erase_if(modules_,
                [&](const auto& old) { return old.second.start < untrusted->end && untrusted->start < old.first; });
  if (modules_.size() >= kMostModules || untrusted->start >= untrusted->end) return;

  const std::string path = valid_utf8(untrusted->path.view());
  Module& module = modules_[untrusted->end] = {untrusted->start, path, !is_foreign(path, untrusted->is_program != 0),
                                               untrusted->start - untrusted->file_offset};
  const auto file = files_.add(path == "[vdso]" ? own_vdso() : message.file,
                               module.is_own ? FileCache::Kind::kOwnCode : FileCache::Kind::kForeignCode, user_);
  if (const auto bias = file ? file->outline.bias_of(*untrusted) : std::nullopt) {
    module.bias = *bias;
    module.file = file;
  }
}

const NativeSymbols::Module* NativeSymbols::module_at(std::uint64_t address) const {
  const auto found = modules_.upper_bound(address);
  return found != modules_.end() && found->second.start <= address ? &found->second : nullptr;
}

StackSample NativeSymbols::resolve(const ProbeMessage& message) {
  const auto untrusted = message.as<NativeStack>();
  const std::size_t size = message.bytes.size() - std::min(message.bytes.size(), offsetof(NativeStack, bytes));
  const auto code_of = [this, at = loopcore::now()](const Module& module) {
    return module.file ? files_.code_of(*module.file, at) : nullptr;
  };
  const auto code_at = [&](std::uint64_t address) {
    const Module* module = module_at(address);
    return module != nullptr ? CodeAt{true, code_of(*module), module->bias} : CodeAt{};
  };

  StackSample sample{bounded(untrusted->header.at)};
  static const std::vector<ElfFile::Place> unknown(1);
  for (const std::uint64_t address : unwind(*untrusted, size, code_at)) {
    const Module& module = *module_at(address);
    ElfFile* code = code_of(module);
    for (const ElfFile::Place& place : code != nullptr ? code->places_at(address - module.bias) : unknown) {
      v1::Frame& frame = *sample.stack.add_frames();
      frame.set_function(place.function);
      frame.set_file(place.file);
      frame.set_line(place.line);
      if (place.definition) frame.set_definition(*place.definition);
      frame.set_module(module.path);
      frame.set_offset(address - module.bias);
      if (module.file && !module.file->outline.build_id.empty()) frame.set_build_id(module.file->outline.build_id);
      frame.set_is_own(module.is_own && !is_library_code(place));
    }
  }
  return sample;
}

}  // namespace loopscope
