#include "loopcore/probe/identity.h"

#include <sys/random.h>
#include <sys/utsname.h>

#include <cerrno>
#include <charconv>

#include "loopcore/probe/attach_error.h"

namespace loopcore {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return decoded;
}

/// The last one with that key counts, as in OpenTelemetry's SDKs.
std::string resource_attribute(std::string_view key, std::string fallback = {}) {
  for (std::string_view rest = variable("OTEL_RESOURCE_ATTRIBUTES"); !rest.empty();) {
    const std::string_view pair = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(pair.size() + 1, rest.size()));
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || trimmed(pair.substr(0, equals)) != key) continue;
    std::string_view value = trimmed(pair.substr(equals + 1));
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    if (!value.empty()) fallback = percent_decoded(value);
  }
  return fallback;
}

std::string service_name(const ProcessDescription& process) {
  // A launcher has the variables that are meant for what it starts.
  if (process.role != terms::Role::kService) return process.service_name;
  if (const std::string_view chosen = variable("OTEL_SERVICE_NAME"); !chosen.empty()) return std::string(chosen);
  return resource_attribute("service.name",
                            process.service_name.empty() ? program_invocation_short_name : process.service_name);
}

}  // namespace

segment::Hello hello_of(const ProcessDescription& process) {
  segment::Hello hello;
  hello.pid = static_cast<std::uint32_t>(getpid());
  if (getrandom(&hello.instance, sizeof hello.instance, GRND_NONBLOCK) < 0) throw AttachError::from_errno("getrandom");
  hello.clock_offset = segment::clock_offset();
  hello.service_name.assign(service_name(process));
  hello.service_version.assign(resource_attribute("service.version", process.service_version));
  hello.runtime.assign(process.runtime);
  hello.runtime_version.assign(process.runtime_version);
  hello.libuv_version.assign(process.libuv_version);
  if (utsname system{}; uname(&system) == 0) hello.host.assign(system.nodename);
  for (std::size_t index = 0; index < hello.resource.size(); ++index)
    hello.resource[index].assign(resource_attribute(segment::kResourceKeys[index]));
  hello.role = process.role;
  return hello;
}

}  // namespace loopcore
