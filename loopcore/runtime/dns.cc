#include "loopcore/dns.h"

#include <netdb.h>

#include <algorithm>
#include <array>

#include "loopcore/runtime/core.h"

namespace loopcore::dns {
namespace {

using Addresses = std::vector<std::string>;

struct Lookup {
  uv_getaddrinfo_t request{};
  Resolver<Result<Addresses>> resolver;
};

void on_found(uv_getaddrinfo_t* request, int status, addrinfo* found) {
  const std::unique_ptr<Lookup> lookup(static_cast<Lookup*>(request->data));
  const std::unique_ptr<addrinfo, decltype(&uv_freeaddrinfo)> owned(found, &uv_freeaddrinfo);
  detail::Core& core = detail::Core::of(request->loop);
  core.pool_requests.erase(reinterpret_cast<uv_req_t*>(request));
  core.dispatcher.dispatch({}, [&] {
    if (status != 0) return lookup->resolver.resolve(uv_error(status));
    Addresses addresses;
    for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
      std::array<char, NI_MAXHOST> text{};
      getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
      if (std::ranges::find(addresses, text.data()) == addresses.end()) addresses.emplace_back(text.data());
    }
    lookup->resolver.resolve(std::move(addresses));
  });
}

}  // namespace

Promise<Result<Addresses>> lookup(Loop& loop, const std::string& host) {
  auto lookup = std::make_unique<Lookup>();
  Promise<Result<Addresses>> promise = lookup->resolver.promise();
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  detail::Core& core = loop.core();
  const bool is_a_name = !host.empty() && host.find('\0') == std::string::npos;
  const int status =
      is_a_name ? uv_getaddrinfo(&core.loop, &lookup->request, &on_found, host.c_str(), nullptr, &hints) : UV_EINVAL;
  if (status != 0) {
    lookup->resolver.resolve(uv_error(status));
    return promise;
  }
  core.pool_requests.insert(reinterpret_cast<uv_req_t*>(&lookup->request));
  Lookup* owned_by_request = lookup.release();
  owned_by_request->request.data = owned_by_request;
  return promise;
}

}  // namespace loopcore::dns
