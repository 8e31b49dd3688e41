#include "agent/cli/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <arpa/inet.h>
#include <fmt/format.h>

#include <stdexcept>

#include "loopcore/terms/descriptor.h"

namespace loopscope {
namespace {

std::string trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

bool has_ipv6() { return loopcore::Descriptor(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).get() >= 0; }

}  // namespace

Nanos parse_duration(std::string_view text) {
  const std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(trimmed(text)), {{" ms", "ms"},
                                                                                       {" us", "us"},
                                                                                       {" s", "s"},
                                                                                       {" µs", "us"},
                                                                                       {"µs", "us"},
                                                                                       {" min", "m"},
                                                                                       {"min", "m"},
                                                                                       {" h", "h"}});
  absl::Duration duration;
  if (double days = 0; plain.ends_with('d') && absl::SimpleAtod(plain.substr(0, plain.size() - 1), &days)) {
    duration = absl::Hours(days * 24);
  } else if (!absl::ParseDuration(plain, &duration)) {
    double number = 0;
    throw std::invalid_argument(absl::SimpleAtod(plain, &number)
                                    ? fmt::format("{:?} has no unit; write {}ms or {}s", text, plain, plain)
                                    : fmt::format("{:?} is not a duration such as 100ms or 1.5s", text));
  }
  if (duration < absl::ZeroDuration()) throw std::invalid_argument(fmt::format("{:?} is negative", text));
  if (duration > absl::FromChrono(kLongestTime)) throw std::invalid_argument(fmt::format("{:?} is too long", text));
  return absl::ToChronoNanoseconds(duration);
}

std::int64_t parse_size(std::string_view text) {
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(trimmed(text)), {{"ib", ""}, {"i", ""}, {"b", ""}});
  const std::size_t unit = plain.empty() ? std::string::npos : std::string_view("kmg").find(plain.back());
  double number = 0;
  if (unit == std::string::npos || !absl::SimpleAtod(plain.substr(0, plain.size() - 1), &number)) {
    throw std::invalid_argument(fmt::format("{:?} is not a size such as 64MB", text));
  }
  const double bytes = number * static_cast<double>(1024ULL << (10 * unit));
  if (!(bytes >= 128 * 1024 && bytes < 1e15)) throw std::invalid_argument("it must be 128KB or more");
  return static_cast<std::int64_t>(bytes);
}

bool is_loopback(const Address& address) {
  const std::string& host = address.host;
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

Address parse_address(std::string_view text) {
  const auto failure = [text] {
    return std::invalid_argument(
        fmt::format("{:?} is not an address such as 127.0.0.1:9788, [::1]:9788 or :9788", text));
  };
  const std::string plain = trimmed(text);
  const std::size_t colon = plain.rfind(':');
  Address address;
  if (colon == std::string::npos || !absl::SimpleAtoi(plain.substr(colon + 1), &address.port)) throw failure();
  if (address.port < 0 || address.port > 65535)
    throw std::invalid_argument(fmt::format("there is no port {}", address.port));

  address.host = plain.substr(0, colon);
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  } else if (address.host.find_first_of(":/[] ") != std::string::npos) {
    throw failure();
  }
  if (address.host.empty()) address.host = has_ipv6() ? "::" : "0.0.0.0";
  return address;
}

}  // namespace loopscope
