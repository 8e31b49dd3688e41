#include "loopcore/preload/real_libuv.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

namespace loopcore::preload {
namespace {

// This list only grows, so it is read without a lock. There is an entry per call site at most.
struct Known {
  const void* address;
  const RealLibuv* libuv;
  const Known* next;
};
std::atomic<const Known*> known{nullptr};
/// Set if libuv is in the global scope, which comes first for every caller.
std::atomic<const RealLibuv*> global{nullptr};

/// The handle is never closed, which also keeps the module from being unloaded under the probe.
void* scope_of(const void* address) {
  Dl_info module{};
  if (dladdr(address, &module) == 0) return nullptr;
  void* scope = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return scope != nullptr && dlsym(scope, "uv_version") != nullptr ? scope : nullptr;
}

const RealLibuv* resolve(void* scope) {
  auto* libuv = new RealLibuv{};
  const auto find = [scope](auto& function, const char* name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(scope, name));
    return function != nullptr;
  };
#define LOOPCORE_FIND(name, ...) find(libuv->name, #name);
  LOOPCORE_FILE_FUNCTIONS(LOOPCORE_FIND)
  LOOPCORE_OTHER_FUNCTIONS(LOOPCORE_FIND)
#undef LOOPCORE_FIND
#define LOOPCORE_FIND(name) find(libuv->for_probe.name, #name)&&
  libuv->suits_probe = LOOPCORE_LIBUV_FUNCTIONS(LOOPCORE_FIND) true;
#undef LOOPCORE_FIND

  libuv->code = extent_of_module(reinterpret_cast<void*>(libuv->uv_run));
  return libuv;
}

const RealLibuv* first_sight_of(const void* address) {
  if (const void* in_global_scope = dlsym(RTLD_NEXT, "uv_version")) {
    scope_of(in_global_scope);
    return global = resolve(RTLD_NEXT);
  }
  void* scope = scope_of(address);
  // After a tail call, the return address is in a module that may not know libuv.
  if (scope == nullptr) scope = dlopen("libuv.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto* entry = new Known{address, resolve(scope != nullptr ? scope : RTLD_NEXT), known.load()};
  while (!known.compare_exchange_weak(entry->next, entry)) continue;
  return entry->libuv;
}

}  // namespace

bool is_node() {
  static const bool has_node_api = [] {
    const bool is_found = dlsym(RTLD_DEFAULT, "napi_get_uv_event_loop") != nullptr;
    dlerror();  // Or the program's own next call would get the message.
    return is_found;
  }();
  return has_node_api;
}

const RealLibuv& real_libuv(const void* address) {
  for (const Known* entry = known.load(std::memory_order_acquire); entry != nullptr; entry = entry->next) {
    if (entry->address == address) return *entry->libuv;
  }
  if (const RealLibuv* libuv = global.load(std::memory_order_acquire)) return *libuv;
  const int callers_error = errno;
  const RealLibuv* libuv = first_sight_of(address);
  errno = callers_error;
  return *libuv;
}

}  // namespace loopcore::preload
