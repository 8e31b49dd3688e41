#include "agent/ingest/untrusted.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/stubs/stringpiece.h>

namespace loopscope {

std::string valid_utf8(std::string_view untrusted) {
  std::string scratch(untrusted.size(), '\0');
  const char* valid = google::protobuf::internal::UTF8CoerceToStructurallyValid({untrusted.data(), untrusted.size()},
                                                                                scratch.data(), '?');
  return {valid, untrusted.size()};
}

}  // namespace loopscope
