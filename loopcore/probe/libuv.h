#pragma once

#include <uv.h>

namespace loopcore {

/// The functions of the host's libuv that the probe calls. It is a table because a process may hold several copies of
/// libuv, or load one long after the probe.
struct Libuv {
#define LOOPCORE_LIBUV_FUNCTIONS(X) \
  X(uv_version)                     \
  X(uv_version_string)              \
  X(uv_backend_fd)                  \
  X(uv_unref)                       \
  X(uv_prepare_init)                \
  X(uv_prepare_start)               \
  X(uv_prepare_stop)                \
  X(uv_check_init)                  \
  X(uv_check_start)                 \
  X(uv_check_stop)                  \
  X(uv_poll_init)                   \
  X(uv_queue_work)                  \
  X(uv_getnameinfo)                 \
  X(uv_fs_fchmod)                   \
  X(uv_random)

#define LOOPCORE_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): a declarator
  LOOPCORE_LIBUV_FUNCTIONS(LOOPCORE_DECLARE)
#undef LOOPCORE_DECLARE
};

/// The libuv that the caller is linked to.
inline Libuv linked_libuv() {
#define LOOPCORE_ADDRESS(name) &::name,
  return {LOOPCORE_LIBUV_FUNCTIONS(LOOPCORE_ADDRESS)};
#undef LOOPCORE_ADDRESS
}

}  // namespace loopcore
