#include "agent/api/grpc_log.h"

#include <grpc/support/log.h>

#include <mutex>

namespace loopscope {
namespace {

std::mutex mutex;
std::string& last_line() {
  static auto* line = new std::string;  // gRPC's threads may log while the process exits.
  return *line;
}

}  // namespace

void capture_grpc_log() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    const std::lock_guard lock(mutex);
    last_line() = entry->message;
  });
}

std::string last_grpc_error() {
  const std::lock_guard lock(mutex);
  constexpr std::string_view kField = "os_error:\"";
  const std::string& line = last_line();
  const std::size_t field = line.rfind(kField);
  if (line.find("secure server") != std::string::npos)
    return "the certificate, its key or the client authority is not valid";
  if (field == std::string::npos) return line;
  const std::size_t start = field + kField.size();
  return line.substr(start, line.find('"', start) - start);
}

}  // namespace loopscope
