#pragma once

#include "loopcore/probe/libuv.h"
#include "loopcore/probe/libuv_private.h"

namespace loopcore {

/// libuv tells nobody of its thread pool, and may be linked statically. But each submission calls pthread_once and
/// then unlocks the pool's mutex, and it imports both from the C library. So those imports are redirected, and each
/// job of a watched loop is handed to its JobTracker before any thread can take it.
///
/// This does not start the pool, whose size the program may still want to choose. False if it cannot be done.
bool hook_pool(const Libuv& libuv, const void* address_in_libuv);

}  // namespace loopcore
