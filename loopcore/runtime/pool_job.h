#pragma once

#include "loopcore/callback.h"
#include "loopcore/probe/job_kinds.h"

namespace loopcore::detail {

struct PoolJob {
  uv_work_t request;
  Callback<> on_pool;
  Callback<> on_loop;
};

/// Names a job after the function of fs.h that has submitted it.
class PoolJobNamer final : public JobNamer {
 public:
  const void* key_of(const uv_work_t& request) override {
    const std::source_location& where = static_cast<const PoolJob*>(request.data)->on_pool.origin().where;
    return std::string_view(where.file_name()).ends_with("loopcore/runtime/fs.cc") ? where.function_name() : nullptr;
  }

  JobKind kind_of(const uv_work_t& /*request*/, const void* key) override {
    if (key == nullptr) return {"run_in_pool", terms::JobFamily::kOther};
    std::string_view name = static_cast<const char*>(key);
    name = name.substr(0, name.find('('));
    return {"fs." + std::string(name.substr(name.find_last_of(": ") + 1)), terms::JobFamily::kFile};
  }
};

}  // namespace loopcore::detail
