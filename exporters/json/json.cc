#include "exporters/json/json.h"

#include <google/protobuf/util/json_util.h>

#include <stdexcept>

namespace loopscope::json {
namespace {

std::string print(const google::protobuf::Message& message, bool indented) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  options.add_whitespace = indented;
  std::string text;
  const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!status.ok()) throw std::runtime_error("cannot write JSON: " + status.ToString());
  return text;
}

}  // namespace

std::string line(const google::protobuf::Message& message) { return print(message, false) + '\n'; }
std::string document(const google::protobuf::Message& message) { return print(message, true); }

}  // namespace loopscope::json
