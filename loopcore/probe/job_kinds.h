#pragma once

#include <uv.h>

#include <string>

#include "loopcore/terms/terms.h"

namespace loopcore {

/// It tells what a job does, and never to which file or host.
struct JobKind {
  std::string name;
  terms::JobFamily family;
};

/// Tells apart the jobs that come through uv_queue_work. A host that knows more than their function overrides this.
class JobNamer {
 public:
  virtual ~JobNamer() = default;

  /// An address that the jobs of one kind share. It is asked for each, with the pool's mutex held.
  virtual const void* key_of(const uv_work_t& request) { return reinterpret_cast<const void*>(request.work_cb); }
  /// Once for each key.
  virtual JobKind kind_of(const uv_work_t& request, const void* key);
};

// The same for a job of any sort.
std::uintptr_t key_of(const uv_req_t& request, JobNamer& namer);
JobKind kind_of(const uv_req_t& request, JobNamer& namer);

}  // namespace loopcore
