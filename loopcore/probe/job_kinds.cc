#include "loopcore/probe/job_kinds.h"

#include <array>

#include "loopcore/probe/loaded_modules.h"

namespace loopcore {
namespace {

using terms::JobFamily;

/// By uv_fs_type.
constexpr std::array kFileOperations{
    "custom",  "open",    "close",   "read",     "write",   "sendfile", "stat",      "lstat",  "fstat",    "ftruncate",
    "utime",   "futime",  "access",  "chmod",    "fchmod",  "fsync",    "fdatasync", "unlink", "rmdir",    "mkdir",
    "mkdtemp", "rename",  "scandir", "link",     "symlink", "readlink", "chown",     "fchown", "realpath", "copyfile",
    "lchown",  "opendir", "readdir", "closedir", "statfs",  "mkstemp",  "lutime"};
static_assert(kFileOperations.size() == UV_FS_LUTIME + 1);

std::size_t operation_of(const uv_req_t& request) {
  const auto operation = static_cast<std::size_t>(reinterpret_cast<const uv_fs_t&>(request).fs_type);
  return operation < kFileOperations.size() ? operation : 0;
}

}  // namespace

JobKind JobNamer::kind_of(const uv_work_t& /*request*/, const void* key) {
  const std::string function = exported_at(key).symbol;
  return {function.empty() || function.starts_with('_') ? "uv_queue_work" : function, JobFamily::kOther};
}

std::uintptr_t key_of(const uv_req_t& request, JobNamer& namer) {
  if (request.type == UV_WORK)
    return reinterpret_cast<std::uintptr_t>(namer.key_of(reinterpret_cast<const uv_work_t&>(request)));
  // No address is this low.
  return request.type == UV_FS ? UV_REQ_TYPE_MAX + operation_of(request) : std::size_t{request.type};
}

JobKind kind_of(const uv_req_t& request, JobNamer& namer) {
  switch (request.type) {
    case UV_FS: return {std::string("fs.") + kFileOperations[operation_of(request)], JobFamily::kFile};
    case UV_GETADDRINFO: return {"dns.lookup", JobFamily::kDns};
    case UV_GETNAMEINFO: return {"dns.lookupService", JobFamily::kDns};
    case UV_RANDOM: return {"uv_random", JobFamily::kCrypto};
    default: {
      const auto& work = reinterpret_cast<const uv_work_t&>(request);
      return namer.kind_of(work, namer.key_of(work));
    }
  }
}

}  // namespace loopcore
