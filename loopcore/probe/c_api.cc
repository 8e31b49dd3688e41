#include <new>

#include "loopcore/probe.h"
#include "loopcore/probe/attach_error.h"
#include "loopcore/probe/import_patch.h"
#include "loopcore/probe/loop_probe.h"

namespace loopcore {
namespace {

void* next_run = reinterpret_cast<void*>(&uv_run);

int hooked_run(uv_loop_t* loop, uv_run_mode mode) {
  return LoopProbe::run(reinterpret_cast<decltype(&uv_run)>(__atomic_load_n(&next_run, __ATOMIC_ACQUIRE)), *loop, mode);
}

bool is_watched_by_another_copy(uv_loop_t& loop) {
  return libuv_private::probe(loop) != nullptr && LoopProbe::is_another_copys(loop);
}

}  // namespace
}  // namespace loopcore

int loopcore_probe_attach(uv_loop_t* loop, const char* service_name) {
  using namespace loopcore;
  if (loop == nullptr) return UV_EINVAL;
  // The preload library got there first. A program must run the same with it as without.
  if (is_watched_by_another_copy(*loop)) return 0;
  try {
    // The loop keeps the pointer.
    new LoopProbe(linked_libuv(), *loop, {.process = {service_name == nullptr ? "" : service_name, "", "libuv"}});
  } catch (const AttachError& error) {
    return -error.error_number();
  } catch (const std::bad_alloc&) {
    return UV_ENOMEM;
  }
  // A static libuv has no such import. The probe then works out when uv_run returns.
  patch_import(nullptr, "uv_run", reinterpret_cast<void*>(&hooked_run), &next_run);
  return 0;
}

int loopcore_probe_detach(uv_loop_t* loop) {
  if (loop == nullptr) return UV_EINVAL;
  if (loopcore::is_watched_by_another_copy(*loop)) return 0;
  const loopcore::LoopProbe* probe = loopcore::LoopProbe::of(*loop);
  delete probe;
  return probe == nullptr ? UV_ENOENT : 0;
}
