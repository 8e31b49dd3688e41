#pragma once

#include <uv.h>

#include "loopcore/preload/interposed.h"
#include "loopcore/probe/libuv.h"
#include "loopcore/probe/loaded_modules.h"

namespace loopcore::preload {

/// The functions that a caller would have reached without the preload library.
struct RealLibuv {
#define LOOPCORE_DECLARE(name, ...) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): a declarator
  LOOPCORE_FILE_FUNCTIONS(LOOPCORE_DECLARE)
  LOOPCORE_OTHER_FUNCTIONS(LOOPCORE_DECLARE)
#undef LOOPCORE_DECLARE

  Libuv for_probe;
  bool suits_probe;  ///< It has all of those.
  Extent code;       ///< libuv calls some of its own public functions through the same table as its users.
};

/// Node has a probe of its own, and further loops that are none of the program's business.
bool is_node();

/// `address` lies in libuv, or in a module that uses it. That matters where libuv was loaded for that module alone, as
/// Python and Lua load theirs.
const RealLibuv& real_libuv(const void* address);

}  // namespace loopcore::preload
