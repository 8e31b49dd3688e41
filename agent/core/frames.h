#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/core/names.h"

namespace loopscope {

/// Any part may be unknown.
struct Function {
  std::string name;
  std::string file;
  std::optional<std::uint64_t> definition{};  ///< Tells apart the functions of one file that have one name, or none.
  std::optional<std::string> module{};        ///< Of native code, like the next two.
  std::string build_id{};
  bool is_in_program = false;
  Origin origin = Origin::kRuntime;  ///< The StackTable sets it, unless it is known to be a dependency.
  std::uint32_t definition_line = 0;

  bool operator==(const Function&) const = default;
};
/// Those of one StackTable are equal only if they are the same pointer, and so are its stacks.
using FunctionRef = std::shared_ptr<const Function>;

struct Frame {
  FunctionRef function;
  std::uint32_t line = 0;
  std::uint64_t offset = 0;  ///< In its module.
  bool line_is_definition = false;
  std::uint32_t column = 0;  ///< Only of a minified line.
  bool is_async = false;     ///< It is not on the stack, but awaits the frame before it.
  bool passes_on = false;    ///< It calls `next`, as middleware does.

  [[nodiscard]] Origin origin() const { return function->origin; }
  /// With a line, or in a named function of the runtime's, the exact instruction would only split equal stacks.
  [[nodiscard]] std::uint64_t position() const {
    return line != 0 || (function && function->origin == Origin::kRuntime && !function->name.empty()) ? line : offset;
  }
  bool operator==(const Frame& other) const {
    return function == other.function && line == other.line && position() == other.position() &&
           line_is_definition == other.line_is_definition && column == other.column && is_async == other.is_async &&
           passes_on == other.passes_on;
  }
};

/// The innermost first.
using Stack = std::vector<Frame>;
using StackRef = std::shared_ptr<const Stack>;

struct WeightedStack {
  StackRef stack;
  std::uint32_t samples = 0;
  Nanos weight{};
};

/// Whose code a function is. Nothing else decides that.
Origin origin_of(const Function& function);
/// Whether a program or library is installed by the system, or a part of Node or loopscope.
bool is_foreign_module(const std::string& path, bool is_program);

/// Without the program's middleware that has only passed the request on to the rest, and what is outside that.
std::span<const Frame> answerable(std::span<const Frame> stack);

std::string place_of(const Frame& frame);

}  // namespace loopscope
