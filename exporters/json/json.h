#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace loopscope::json {

/// Protobuf's JSON with the .proto field names. Zeros are written out, so that only an absent figure is missing.
std::string line(const google::protobuf::Message& message);
std::string document(const google::protobuf::Message& message);

}  // namespace loopscope::json
