#pragma once

#include "loopcore/node/node_api.h"
#include "loopcore/probe/job_kinds.h"
#include "loopcore/probe/loaded_modules.h"

namespace loopcore::node {

/// Names Node's own jobs by their class, and an addon's by its package.
class NodeJobs final : public JobNamer {
 public:
  const void* key_of(const uv_work_t& request) override;
  JobKind kind_of(const uv_work_t& request, const void* key) override;

 private:
  bool is_nodes_own(const uv_work_t& request);

  Extent node_ = extent_of_module(reinterpret_cast<const void*>(&napi_get_uv_event_loop));
  uv_work_cb nodes_work_ = nullptr;  ///< All of Node's classes of job share one function.
};

}  // namespace loopcore::node
