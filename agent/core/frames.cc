#include "agent/core/frames.h"

#include "wording/wording.h"

namespace loopscope {
namespace {

/// Library code that was compiled into the program.
bool is_library_code(const Function& function) {
  const std::string_view file = function.file;
  if (file.starts_with("/usr/include/") || file.starts_with("/usr/lib/") ||
      file.find("/include/c++/") != std::string_view::npos ||
      file.find("include/loopcore/") != std::string_view::npos) {
    return true;
  }
  // A template's name begins with its return type.
  std::string_view name = function.name;
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);
  return std::ranges::any_of(std::array{"std::", "loopcore::", "__gnu_cxx::", "uv_", "_start", "node::", "v8::"},
                             [name](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool is_foreign_module(const std::string& path, bool is_program) {
  const std::string file = path.substr(path.rfind('/') + 1);
  if (is_program) return file == "node" || file == "nodejs";
  return path.starts_with("/lib") || path.starts_with("/usr/lib") || path.starts_with('[') ||
         file == "loopscope.node" ||
         std::ranges::any_of(
             std::array{"libloopscope", "libloopcore", "libuv.", "libnode.", "libc.", "libstdc++.", "libgcc_s."},
             [&](const char* prefix) { return file.starts_with(prefix); });
}

Origin origin_of(const Function& function) {
  if (function.origin == Origin::kDependency) return function.origin;
  if (function.module) {
    if (is_foreign_module(*function.module, function.is_in_program)) return Origin::kRuntime;
    return is_library_code(function) ? Origin::kDependency : Origin::kOwn;
  }
  const std::string& file = function.file;
  if (file.find("node_modules/") != std::string::npos) return Origin::kDependency;
  return file.empty() || file.starts_with("node:") || file.starts_with("wasm://") ? Origin::kRuntime : Origin::kOwn;
}

std::span<const Frame> answerable(std::span<const Frame> stack) {
  const auto is_middleware = [](const Frame& it) { return it.passes_on && it.function->origin == Origin::kOwn; };
  return stack.empty() ? stack : std::span(stack.begin(), std::find_if(stack.begin() + 1, stack.end(), is_middleware));
}

std::string place_of(const Frame& frame) {
  const Function& function = *frame.function;
  return wording::place({function.name, function.file, frame.line, function.module, frame.offset,
                         frame.line_is_definition, frame.column, function.definition_line});
}

}  // namespace loopscope
